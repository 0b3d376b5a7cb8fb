"""How large a manifest's corpus will be, as far as that can be told without reading or fetching it."""

from dataclasses import dataclass
from pathlib import Path

from mlpt.data.corpus_list import read_corpus_list
from mlpt.data.sources import Corpus
from mlpt.text.language_names import language_of_name

_PACKING = 3  # text over its compressed size
PAGE_BYTES, PAIR_BYTES, UNBOUNDED_EXAMPLES = 4000, 150, 1_000_000  # assumed of a data set on the hub


@dataclass(frozen=True)
class CorpusSize:
    languages: int
    text_bytes: int  # the stored tokens take about as much
    assumed: int  # corpora whose size rests on the figures above


def corpus_size(manifest: Path) -> CorpusSize:
    corpora = [corpus for corpus in read_corpus_list(manifest) if corpus.is_training]
    files = {file.path: file.name != file.path.name for corpus in corpora for file in corpus.files}
    size = sum(path.stat().st_size * (_PACKING if is_packed else 1) for path, is_packed in files.items())
    streamed = [corpus for corpus in corpora if corpus.dataset]
    for corpus in streamed:
        each = PAGE_BYTES if corpus.role == "mono" else PAIR_BYTES
        size += each * (corpus.treatment.max_examples or UNBOUNDED_EXAMPLES)
    languages = {code for corpus in corpora for code in _languages(corpus)}
    return CorpusSize(max(2, len(languages)), size, len(streamed))


def _languages(corpus: Corpus) -> list[str]:
    """A data set of pairs names them in its configuration, as in de-en. A table's are known only once it is read."""
    if corpus.columns or not (corpus.dataset and corpus.dataset.config):
        return [code for code, _ in corpus.columns]
    return [code for part in corpus.dataset.config.split("-") if (code := language_of_name(part))]
