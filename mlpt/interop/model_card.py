"""The README of an export: what it is, and code that runs it without mlpt."""

import yaml

from mlpt.interop.exported import ExportDescription
from mlpt.text.tokenizer import Tokenizer, TokenizerDescription
from mlpt.text.vocabulary import FILE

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
    search = dict(beam_size=beam, num_hypotheses=beam, return_scores=True, length_penalty=0)
    translations = []
    for result in translator.translate_batch(tokenizer.encode(texts, out_type=str), tags, **search):
        _, best = max((score / (len(pieces) + 1), pieces) for score, pieces in zip(result.scores, result.hypotheses))
        translations.append(tokenizer.decode(best))
    return translations
```

Call it as `translate("FOLDER", ["A sentence."], "{targets[0]}")`.
"""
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

Both cut a text at the longest sequence. The export has no decoder, and no head for masked words or labels.
"""


def model_card(description: ExportDescription, vocabulary: Tokenizer) -> str:
    config, translates = description.model, description.library == "ctranslate2"
    codes = sorted({language.partition("-")[0] for language in description.languages})
    header = ({"language": codes} if codes else {}) | {
        "library_name": "ctranslate2" if translates else "sentence-transformers",
        "pipeline_tag": "translation" if translates else "sentence-similarity",
        "tags": ["mlpt"],
    }
    facts = {
        "Reads": " ".join(sorted(description.languages)),
        "Writes": " ".join(sorted(description.target_languages)),
        "Layers": f"{config.encoder_layers} + {config.decoder_layers}" if translates else config.encoder_layers,
        "Width": config.width,
        "Vocabulary": f"{vocabulary.piece_count:,} pieces",
        "Longest sequence": f"{config.max_length:,} tokens",
        "Weights": description.precision,
        "Format": f"{description.format}, version {description.version}",
    }
    use = _TRANSLATING.format(file=FILE, targets=sorted(description.target_languages)) if translates else _EMBEDDING
    if translates and TokenizerDescription.FILE in vocabulary.files():
        use = _OWN_TOKENS
    rows = "".join(f"| {name} | {value} |\n" for name, value in facts.items() if value)
    return (
        f"---\n{yaml.safe_dump(header)}---\n\n"
        f"# {'A translator' if translates else 'An encoder'} for {description.library}, exported by mlpt\n\n"
        f"| | |\n| --- | --- |\n{rows}\n"
        f"## Use\n\n{use}\n"
        "## Limits\n\n"
        "The export records no training data, scores or licence. The terms of its data, and of any model that it was "
        "started from, still apply. Test it on your own text before you rely on it.\n"
    )
