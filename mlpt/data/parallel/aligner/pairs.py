"""The pairs of sentences in a corpus of documents and their translations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlpt.data.parallel.aligner.matching import listing
from mlpt.data.parallel.aligner.meaning import Vectors
from mlpt.data.parallel.aligner.passes import link_sentences
from mlpt.data.parallel.aligner.reading import gap_in, read_sentences
from mlpt.data.parallel.aligner.sides import Sentence
from mlpt.data.parallel.links import Link
from mlpt.data.readers.table import GROUP_STRIDE, Row, Table
from mlpt.data.sources import Corpus
from mlpt.support.errors import UserError

DOUBTFUL = 0.5  # the score below which a pair is more likely wrong than right
_CONVINCING = 0.85  # the mean score of pairs that show two texts to overlap, however little


@dataclass(frozen=True)
class PairedDocument:
    files: Sequence[str]
    languages: Sequence[str]
    sentences: Sequence[Sequence[Sentence]]  # of each side
    links: list[Link]

    def texts(self, link: Link) -> list[str]:
        sides = zip(self.languages, self.sentences, link.sides, strict=True)
        return [gap_in(language).join(own[place].text for place in places) for language, own, places in sides]


def pair_documents(corpus: Corpus, as_lines: bool = False, vectors: Vectors | None = None) -> list[PairedDocument]:
    sides = []
    for side, (language, column) in enumerate(corpus.columns):
        sides.append([read_sentences(group[side], language, column, as_lines) for group in corpus.groups])
        if not any(sides[-1]):
            raise UserError(f"{corpus.files[side]} holds no text. Check it.")
    languages = [language for language, _ in corpus.columns]
    found = zip(corpus.groups, zip(*sides, strict=True), link_sentences(sides[0], sides[1], vectors), strict=True)
    return [PairedDocument([*map(str, files)], languages, own, _doubted(links)) for files, own, links in found]


def _doubted(links: list[Link]) -> list[Link]:
    """Unrelated texts give some links by chance. If few lines have a partner and those are unsure, all are doubtful."""
    pairs = [link for link in links if all(link.sides)]
    shorter = min(sum(len(link.source) for link in links), sum(len(link.target) for link in links))
    covered = sum(min(len(link.source), len(link.target)) * link.probability**2 for link in pairs) / max(shorter, 1)
    if covered >= DOUBTFUL or sum(link.probability for link in pairs) >= _CONVINCING * len(pairs):
        return links
    return [link._replace(probability=link.probability * covered) for link in links]


def is_sure(link: Link) -> bool:
    return all(link.sides) and link.probability >= DOUBTFUL


def notes_on(documents: Sequence[PairedDocument]) -> list[str]:
    links = [link for document in documents for link in document.links]
    pairs, sure = sum(all(link.sides) for link in links), sum(map(is_sure, links))
    names = documents[0].files if len(documents) == 1 else (_count(len(documents), "document"), "their translations")
    notes = [
        f"Paired {names[0]} with {names[1]}: {_count(sure, 'pair')}, {_count(pairs - sure, 'doubtful pair')}, "
        f"and {_count(len(links) - pairs, 'sentence')} with no partner."
    ]
    if suspects := [" + ".join(document.files) for document in documents if not any(map(is_sure, document.links))]:
        notes.append(f"These do not seem to translate each other, and gave no sure pair: {listing(suspects)}.")
    return notes


def paired_table(corpus: Corpus) -> Table:
    """The two sides of a doubtful pair each stand alone, like the sentences that have no partner."""
    documents = pair_documents(corpus)

    def rows() -> Iterator[Row]:
        for group, document in enumerate(documents):
            for number, link in enumerate(_certain(document.links), group * GROUP_STRIDE + 1):
                sides = zip(document.sentences, link.sides, strict=True)
                table.lines[number] = [own[places.start].line if places else 0 for own, places in sides]
                yield number, document.texts(link)

    table = Table([language for language, _ in corpus.columns], rows(), notes_on(documents), "pair")
    return table


def _certain(links: list[Link]) -> Iterator[Link]:
    for link in links:
        if all(link.sides) and not is_sure(link):
            yield from (link._replace(target=range(0)), link._replace(source=range(0)))
        else:
            yield link


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
