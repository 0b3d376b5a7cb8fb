"""From raw text to prepared data, and the raw inputs that training and pruning take too."""

from pathlib import Path
from typing import Any, Unpack

from mlpt.data.inputs import Inputs
from mlpt.data.prepare.folder import prepare as prepare_store
from mlpt.data.store import Manifest
from mlpt.interop.loading import load_model
from mlpt.support.errors import UserError
from mlpt.support.outputs import no_empty_folders_on_failure
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.tokenizer_kinds import load_tokenizer
from mlpt.text.vocabulary import FILE
from mlpt.workflows.calls import Location, RawInputs, grouped, listed, workflow
from mlpt.workflows.data_summary import Prepared, summarize


@workflow
def prepare(
    out: Location,
    *,
    vocab_size: int | None = None,
    vocab: Location | None = None,
    fixed_vocab: bool = False,
    trim_vocab: bool = False,
    verbose: bool = False,
    **inputs: Unpack[RawInputs],
) -> Prepared:
    """Turn text into a vocabulary and a token store in `out`. The same call again only opens it.

    A file's language comes from its name (`train.de.gz`), or from `"de=FILE"`.

    Args:
        mono: Files of monolingual text.
        parallel: One corpus, as line-aligned files or a table: `["a.en", "a.de"]`. For several, a list of such lists.
        documents: A document and its translation, or two folders of them, whose sentences are paired: `["en", "sw"]`.
        valid: Validation corpora, in the same form. By default, some training text is held out.
        test: Corpora whose sentences are kept out of training.
        manifest: A YAML list of corpora, with weights and columns.
        one_way: Translate only from the first language named.
        strip_html: Remove HTML tags and resolve entities.
        clean: False mends nothing, and keeps duplicates, copies, odd lengths and wrong pairs.
        keep: The rules of cleaning to turn off, such as `["duplicate", "wrong_pair"]`.
        keep_overlap: Keep what also stands in `valid` or `test`.
        encoding: That of the text files which are not in UTF-8, such as `cp1252`.
        sheet: The one sheet to read of each workbook.
        varieties: Regional varieties that stay languages of their own, such as `["pt-BR", "pt-PT"]`.
        vocab_size: By default, it suits the corpus.
        vocab: Use the vocabulary of this model, run, data folder or `hf:NAME`, with new pieces if needed.
        fixed_vocab: With `vocab`, add no pieces.
        trim_vocab: With `vocab`, drop the pieces of other languages.
        verbose: Show progress on standard error.
    """
    if fixed_vocab and not vocab:
        raise UserError("--fixed-vocab needs --vocab MODEL.")
    raw, given, extend = inputs_from(inputs), _vocabulary_of(str(vocab)) if vocab else None, not fixed_vocab
    with no_empty_folders_on_failure(out := Path(out)):
        store = prepare_store(raw, out, vocab_size=vocab_size, vocabulary=given, extend=extend, trim=trim_vocab)
    return summarize(store)


def inputs_from(given: RawInputs) -> Inputs:
    values: dict[str, Any] = {**given}
    corpora = {role: grouped(values.get(role, ())) for role in ("parallel", "documents", "valid", "test")}
    lists = {key: listed(values.get(key, ())) for key in ("mono", "keep", "varieties")}
    inputs = Inputs.model_validate(values | corpora | lists)
    if not inputs and inputs != Inputs():
        raise UserError("--one-way, --encoding, --no-clean and the like act on raw inputs, as in `mlpt prepare`.")
    return inputs


def _vocabulary_of(spec: str) -> Tokenizer:
    if (Path(spec) / Manifest.FILE).is_file():
        return load_tokenizer(Path(spec), Manifest.read(Path(spec)).languages)
    if (Path(spec) / FILE).is_file() and not (Path(spec) / "config.json").exists():  # pieces alone, with no languages
        return load_tokenizer(Path(spec), ())
    return load_model(spec).tokenizer()
