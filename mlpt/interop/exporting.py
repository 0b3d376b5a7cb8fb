"""Writes a model as a folder that another library loads, with its tokeniser, model card and format version."""

from dataclasses import replace
from pathlib import Path

from mlpt.data.lexicons.shortlist import Shortlist
from mlpt.interop.exported import ExportDescription, Library
from mlpt.interop.model_card import TOKENIZER_FOLDER, model_card
from mlpt.interop.to_ctranslate2 import write_ctranslate2
from mlpt.interop.to_transformers import leaves_as_translator, write_tokenizer, write_transformers
from mlpt.model.stored import Model
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.outputs import new_output
from mlpt.support.storage import file_checksum
from mlpt.text.languages import tag_among

_BINARY = ".bin", ".model", ".safetensors"  # the library's other files are text, which users may edit


def export(
    model: Model, out: Path, library: Library | None = None, int8: bool = False, shortlist: Shortlist | None = None
) -> ExportDescription:
    """By default a translator goes to CTranslate2, and any other model to transformers."""
    config, has_head = model.transformer.config, False
    library = library or ("ctranslate2" if model.target_languages else "transformers")
    if library == "ctranslate2" and not model.target_languages:
        raise UserError("This model has not learned to translate. Export it with --format transformers.")
    if library == "transformers" and (flag := "--int8" if int8 else shortlist and "--shortlist"):
        raise UserError(f"{flag} is for translators in CTranslate2's format. Leave it out for --format transformers.")
    if shortlist:
        model = replace(model, target_languages=_shortlisted_languages(model, shortlist))
    tokens, translates = model.vocabulary.files(), library == "ctranslate2" or leaves_as_translator(model)
    with new_output(out) as draft:
        draft.mkdir()
        if library == "ctranslate2":
            write_ctranslate2(model, draft, int8, shortlist)
            if config.labels:
                say("A CTranslate2 export only translates. For the head that gives labels, use --format transformers.")
            if model.vocabulary.IS_IMPORTED:  # for the code in its card
                write_tokenizer(model, draft / TOKENIZER_FOLDER)
        else:
            has_head = write_transformers(model, draft)
        checked = (path for path in sorted(draft.iterdir()) if path.suffix in _BINARY or path.name in tokens)
        description = ExportDescription(
            library=library,
            precision="int8" if int8 else "float32",
            model=config if has_head else config.without_head(),
            languages=model.vocabulary.languages,
            target_languages=model.target_languages if translates else (),
            origin=model.origin,
            has_shortlist=bool(shortlist),
            checksums={path.name: file_checksum(path) for path in checked},
        )
        (draft / "README.md").write_text(model_card(description, model.vocabulary, translates), encoding="utf-8")
        if model.origin and model.origin.licence_text:
            (draft / "LICENSE").write_text(model.origin.licence_text, encoding="utf-8")
        model.trained_on.save(draft)
        description.write(draft)
    return description


def _shortlisted_languages(model: Model, shortlist: Shortlist) -> tuple[str, ...]:
    """A direction with no pairs would lack its words, and a caller need not say which language it translates from."""
    if not shortlist.pieces <= {*model.vocabulary.pieces}:
        raise UserError(
            "The --shortlist data has pieces that this model lacks. Prepare it with --vocab MODEL --fixed-vocab."
        )
    languages = model.vocabulary.languages
    listed = {(tag_among(source, languages), tag_among(target, languages)) for source, target in shortlist.directions}
    lacking = {
        code: [other for other in languages if other != code and (other, code) not in listed]
        for code in model.target_languages
    }
    kept = tuple(code for code, sources in lacking.items() if not sources)
    if missing := [f"{sources[0]}-{code}" for code, sources in lacking.items() if sources]:
        reason = f"--shortlist needs pairs from each of the model's other languages, and has none for {missing[0]}."
        if not kept:
            raise UserError(f"{reason} Add them, or first remove languages with `mlpt prune --languages`.")
        say(f"The export writes only {' '.join(kept)}. {reason}")
    return kept
