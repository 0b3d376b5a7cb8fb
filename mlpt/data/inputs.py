"""What the user asks to prepare."""

from collections.abc import Sequence
from pathlib import Path

from mlpt.data.corpus_list import read_corpus_list
from mlpt.data.dropped import rules_named
from mlpt.data.parallel.aligner.matching import documents_corpus
from mlpt.data.sources import Corpus, Role, Treatment, corpora_of_arguments
from mlpt.support.errors import UserError
from mlpt.support.storage import Record
from mlpt.text.languages import is_variety


class Inputs(Record):
    """The INPUTS of the command line. A file is `PATH`, `LANG=PATH` or, for a table, `LANG:TITLE,LANG:TITLE=PATH`."""

    mono: tuple[str, ...] = ()
    parallel: tuple[tuple[str, ...], ...] = ()
    documents: tuple[tuple[str, ...], ...] = ()  # each a source and a target, whose sentences are to be paired
    valid: tuple[tuple[str, ...], ...] = ()
    test: tuple[tuple[str, ...], ...] = ()  # kept out of training, and not stored
    manifest: Path | None = None
    one_way: bool = False
    strip_html: bool = False
    clean: bool = True
    keep: tuple[str, ...] = ()  # the rules of cleaning that are off
    keep_overlap: bool = False  # train also on sentences that stand in validation or test files
    encoding: str | None = None
    sheet: str | None = None
    varieties: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.mono or self.parallel or self.documents or self.valid or self.test or self.manifest)

    def corpora(self, learned: Sequence[str] = ()) -> list[Corpus]:
        """Every corpus that is named, with folders, globs, archives and the languages in file names resolved.

        The varieties among the tags that a parent model has `learned` stay apart.
        """
        varieties = (*self.varieties, *filter(is_variety, learned))
        usual = Treatment(encoding=self.encoding or "", sheet=self.sheet or "", varieties=varieties)
        groups: dict[Role, Sequence[Sequence[str]]]
        groups = {"parallel": self.parallel, "mono": [self.mono], "valid": self.valid, "test": self.test}
        corpora = read_corpus_list(self.manifest, usual.reading) if self.manifest else []
        corpora += (_documents(arguments, usual) for arguments in self.documents)
        for role, lists in groups.items():
            for arguments in filter(None, lists):
                corpora += corpora_of_arguments(role, arguments, usual)
        if not any(corpus.is_training for corpus in corpora):
            raise UserError("There is no training text. Name some with --mono, --parallel, --documents or --manifest.")
        if self.sheet and not any(file.suffix == ".xlsx" for corpus in corpora for file in corpus.files):
            raise UserError("--sheet chooses a sheet of an .xlsx workbook, and none is named. Leave it out.")
        return [self._with_flags(corpus) for corpus in corpora]

    def _with_flags(self, corpus: Corpus) -> Corpus:
        own = corpus.treatment
        keep = tuple(sorted(map(str, rules_named(own.keep + self.keep))))
        flags = {"strip_html": own.strip_html or self.strip_html, "clean": own.clean and self.clean, "keep": keep}
        return corpus.model_copy(update={"treatment": own.model_copy(update=flags)})


def _documents(arguments: Sequence[str], treatment: Treatment) -> Corpus:
    if len(arguments) != 2:
        raise UserError("--documents takes a source and its translation, each a file or a folder.")
    corpus = documents_corpus(arguments[0], arguments[1], treatment)
    for argument, (language, _) in zip(arguments, corpus.columns, strict=True):
        if not language:
            raise UserError(f"The name of {argument} shows no language. Write LANG={argument}, with a code like de.")
    return corpus
