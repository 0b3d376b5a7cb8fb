"""The README of an export: what it is, and code that runs it without mlpt."""

import textwrap

import yaml

from mlpt.interop.exported import ExportDescription
from mlpt.model.config import LabelUnit
from mlpt.model.trained_on import HASHES
from mlpt.support.origin import Origin
from mlpt.text.framing import SOURCE_TAG, TAG_PLACES
from mlpt.text.tokenizer import Tokenizer, TokenizerDescription
from mlpt.text.vocabulary import FILE

TOKENIZER_FOLDER = "tokenizer"  # in an export for CTranslate2, that of `transformers`
_TRANSLATING = """\
It translates one sentence at a time. The source language is not named, and the tag `<2LANG>` chooses the target.
`mlpt translate FOLDER` runs it on whole files. Without mlpt, after `pip install ctranslate2 sentencepiece`:

```python
import unicodedata

import ctranslate2
import sentencepiece


def translate(folder, sentences, language, beam=4):
    if language not in {targets}:
        raise ValueError(f"This model does not write {{language!r}}.")
    translator = ctranslate2.Translator(folder)
    tokenizer = sentencepiece.SentencePieceProcessor(f"{{folder}}/{file}")
    texts = [unicodedata.normalize("NFC", " ".join(sentence.split())) for sentence in sentences]
    tags = [[f"<2{{language}}>"]] * len(texts)
    # With a length penalty of its own, CTranslate2 may stop before the best hypothesis has ended.
    search = dict(beam_size=beam, num_hypotheses=beam, return_scores=True, length_penalty=0, use_vmap=True)
    translations = []
    for result in translator.translate_batch(tokenizer.encode(texts, out_type=str), tags, **search):
        _, best = max((score / (len(pieces) + 1), pieces) for score, pieces in zip(result.scores, result.hypotheses))
        translations.append(tokenizer.decode(best))
    return translations
```

Call it as `translate("FOLDER", ["A sentence."], "{targets[0]}")`.
"""
_IMPORTED = """\
It translates one sentence at a time. `mlpt translate FOLDER --from LANG --to LANG` runs it on whole files.
Without mlpt, after `pip install {packages}`:

```python
{imports}

{tags}


def translate(folder, sentences, source, target, beam=4):
    if target not in WRITES:
        raise ValueError(f"This model does not write {{target!r}}.")
    tokenizer = AutoTokenizer.from_pretrained({tokenizer_folder})
    pieces = [[{framed}] for sentence in sentences]
{search}
```

Call it as `translate("FOLDER", ["A sentence."], "{source}", "{target}")`.
"""
_GENERATING = """\
    batch = tokenizer.pad({{"input_ids": [*map(tokenizer.convert_tokens_to_ids, pieces)]}}, return_tensors="pt")
    model = AutoModelForSeq2SeqLM.from_pretrained(folder)
    found = model.generate(**batch, num_beams=beam{forced})
    return tokenizer.batch_decode(found[:, {start}:], skip_special_tokens=True)"""
_SEARCHING = """\
    # With a length penalty of its own, CTranslate2 may stop before the best hypothesis has ended.
    search = dict(beam_size=beam, num_hypotheses=beam, return_scores=True, length_penalty=0, use_vmap=True)
    limits = dict(min_decoding_length={shortest}, max_decoding_length={longest})
    translations = []
    for result in ctranslate2.Translator(folder).translate_batch(pieces{forced}, **search, **limits):
        _, best = max((score / (len(found) + 1), found) for score, found in zip(result.scores, result.hypotheses))
        translations.append(tokenizer.decode(tokenizer.convert_tokens_to_ids(best[{start}:]), skip_special_tokens=True))
    return translations"""
_OWN_TOKENS = f"""\
`mlpt translate FOLDER --from LANG --to LANG` runs it on whole files. No code is given here, since it has a tokeniser or
marks of its own. `{TokenizerDescription.FILE}` says which, and a caller of CTranslate2 must put them around each text.
"""
_EMBEDDING = """\
A sentence's vector is the mean of the last layer's states over all its tokens. It needs neither mlpt nor custom code.
After `pip install sentence-transformers`, or for the second function only `transformers` and `torch`:

```python
def embed(folder, sentences):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(folder).encode(sentences)


def embed_with_transformers(folder, sentences):
    from transformers import AutoModel, AutoTokenizer

    batch = AutoTokenizer.from_pretrained(folder)(sentences, padding=True, truncation=True, return_tensors="pt")
    states, mask = AutoModel.from_pretrained(folder)(**batch).last_hidden_state, batch["attention_mask"][..., None]
    return ((states * mask).sum(1) / mask.sum(1)).detach().numpy()
```

Both cut a text at the longest sequence. The export has no decoder, and no head for labels.
"""
_PREDICTING = "`mlpt predict FOLDER` runs it on files. Without mlpt, after `pip install transformers torch`:\n\n"
_CLASSIFYING = """\
```python
from transformers import pipeline


def predict(folder, {given}):
    return pipeline("text-classification", folder)({passed}, truncation=True)
```

The pipeline cuts a text at the longest sequence, where mlpt reads all of it.
"""
_PAIRS = '[{"text": first, "text_pair": second} for first, second in pairs]'
_TAGGING = """\
```python
from transformers import TokenClassificationPipeline, pipeline


class ByWords(TokenClassificationPipeline):
    def gather_pre_entities(self, sentence, *args, **kwargs):
        pieces = super().gather_pre_entities(sentence, *args, **kwargs)
        words = self.tokenizer.backend_tokenizer.pre_tokenizer[0].pre_tokenize_str(sentence)
        ends, end = dict(span for _, span in words), 0
        for piece in pieces:
            piece["is_subword"] = piece["start"] not in ends
            piece["end"] = end = ends.pop(piece["start"], end)
        return pieces


def predict(folder, texts):
    return pipeline("token-classification", folder, aggregation_strategy="first", pipeline_class=ByWords)(texts)
```

A word's tag is that of its first piece. `ByWords` takes the words from the tokeniser, and so finds the entities that \
mlpt does. A plain pipeline gives each piece the same tag, but guesses where words start: it joins punctuation to the \
word before it, and can split a number or a rare letter off. The pipeline cuts a text at the longest sequence, where \
mlpt reads all of it.
"""


def model_card(description: ExportDescription, vocabulary: Tokenizer, translates: bool) -> str:
    config, origin, is_ctranslate2 = description.model, description.origin, description.library == "ctranslate2"
    bases = {language.partition("-")[0] for language in description.languages}
    codes = sorted(code for code in bases if len(code) <= 3)  # the hub takes only ISO 639, and MADLAD has other tags
    if translates:
        title, task = "A translator", "translation"
    elif not config.labels:
        title, task = "An encoder", "sentence-similarity"
    elif config.label_unit == "words":
        title, task = "A tagger", "token-classification"
    else:
        title, task = "A classifier", "text-classification"
    header = ({"language": codes} if codes else {}) | {
        "library_name": description.library if translates or config.labels else "sentence-transformers",
        "pipeline_tag": task,
        "tags": ["mlpt"],
    }
    if origin:
        header["license"] = origin.licence or ("other" if origin.licence_text else "unknown")
        header |= {"base_model": origin.name} if "/" in origin.name else {}
    facts = {
        "Started from": origin and origin.name,
        "Its licence": origin and origin.terms,
        "Reads": "any language" if vocabulary.reads_any_language else " ".join(sorted(vocabulary.source_languages)),
        "Writes": " ".join(sorted(description.target_languages)),
        "Labels": ", ".join(label.replace("|", "\\|") for label in config.labels),
        "Layers": f"{config.encoder_layers} + {config.decoder_layers}" if translates else config.encoder_layers,
        "Width": config.width,
        "Vocabulary": f"{vocabulary.piece_count:,} pieces",
        "Longest sequence": f"{config.max_length:,} tokens",
        "Weights": description.precision,
        "Format": f"{description.format}, version {description.version}",
    }
    if not translates:
        use = _labelling_use(config.label_unit) if config.labels else _EMBEDDING
    elif not description.target_languages:
        use = "It has not learned to translate yet. `AutoModelForSeq2SeqLM` of `transformers` loads it.\n"
    elif vocabulary.IS_IMPORTED:
        use = _imported_use(vocabulary, sorted(description.target_languages), config.translated_length, is_ctranslate2)
    elif TokenizerDescription.FILE in vocabulary.files():
        use = _OWN_TOKENS
    else:
        use = _TRANSLATING.format(file=FILE, targets=sorted(description.target_languages))
    rows = "".join(f"| {name} | {value} |\n" for name, value in facts.items() if value)
    return (
        f"---\n{yaml.safe_dump(header)}---\n\n"
        f"# {title} for {description.library}, exported by mlpt\n\n"
        f"| | |\n| --- | --- |\n{rows}\n"
        f"## Use\n\n{use}\n"
        f"## Limits\n\n{_terms(origin)} Test it on your own text before you rely on it.\n\n"
        f"`{HASHES}`, if it is here, holds a hash of each training sentence and none of their text. Whoever has it can "
        "check whether a given sentence was in the data.\n"
    )


def _terms(origin: Origin | None) -> str:
    if origin is None:
        return (
            "The export records no scores or licence. The terms of its data, and of any model that it "
            "was started from, still apply."
        )
    advice = " Ask its makers before you pass this model on." * (not origin.licence and not origin.licence_text)
    return (
        f"Its weights descend from {origin.name}, whose licence is {origin.terms}. Those terms still apply, as do "
        f"those of any data that it has been trained on since.{advice}"
    )


def _labelling_use(unit: LabelUnit) -> str:
    if unit == "words":
        return _PREDICTING + _TAGGING
    given, passed = ("pairs", _PAIRS) if unit == "pairs" else ("texts", "texts")
    return _PREDICTING + _CLASSIFYING.format(given=given, passed=passed)


def _imported_use(vocabulary: Tokenizer, targets: list[str], max_length: int, is_ctranslate2: bool) -> str:
    """The code puts the marks around each text itself, which works for every family and for added languages."""
    framing, names = vocabulary.framing, vocabulary.names
    long_tags = {ids[0]: " ".join(names[index] for index in ids) for ids in vocabulary.source_frame.long_tags}
    lookup = "*TAGS[{}].split()" if long_tags else "TAGS[{}]"

    def spelled(*marks: str) -> list[str]:
        return [lookup.format(mark.strip("{}")) if mark in TAG_PLACES else repr(mark) for mark in marks]

    framed = [*spelled(*framing.before_source), "*tokenizer.tokenize(sentence)", *spelled(*framing.after_source)]
    forced, count = ", ".join(spelled(*framing.before_target)), len(framing.before_target)
    if is_ctranslate2:
        search = _SEARCHING.format(
            forced=forced and f", [[{forced}]] * len(pieces)", start=count, shortest=count + 1, longest=max_length - 1
        )
    else:
        forcing = forced and f", forced_bos_token_id=tokenizer.convert_tokens_to_ids({forced})"
        search = _GENERATING.format(forced=forcing, start=count + 1)
    sources = [code for code in vocabulary.source_languages if code != targets[0]]
    named = {*targets, *vocabulary.source_languages} if SOURCE_TAG in framing.marks else {*targets}
    ids = {code: vocabulary.tag(code) for code in sorted(named) if framing.marks & TAG_PLACES.keys()}
    tags = {code: long_tags.get(index, names[index]) for code, index in ids.items()}
    return _IMPORTED.format(
        packages=f"{'ctranslate2' if is_ctranslate2 else 'torch'} transformers sentencepiece",
        imports="import ctranslate2\nfrom transformers import AutoTokenizer"
        if is_ctranslate2
        else "from transformers import AutoModelForSeq2SeqLM, AutoTokenizer",
        tags=_wrapped(f"TAGS = {tags}\nWRITES = {targets}" if tags else f"WRITES = {targets}"),
        tokenizer_folder=f'f"{{folder}}/{TOKENIZER_FOLDER}"' if is_ctranslate2 else "folder",
        framed=", ".join(framed),
        search=search,
        source="en" if "en" in sources or not sources else sources[0],
        target=targets[0],
    )


def _wrapped(code: str) -> str:
    wrapper = textwrap.TextWrapper(116, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, code.splitlines()))
