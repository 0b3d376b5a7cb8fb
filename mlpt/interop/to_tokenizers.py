"""Tokenisers for `transformers`: an imported one in its original class, and mlpt's own in the generic one."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import TrainerSpec
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from mlpt.support.errors import UserError
from mlpt.text.framing import SOURCE_TAG, TAG_PLACES
from mlpt.text.imported import ImportedTokenizer
from mlpt.text.tokenizer import Tokenizer as OwnTokenizer
from mlpt.text.vocabulary import WORD_START, Vocabulary, as_vocabulary
from mlpt.text.vocabulary.pieces import parse
from mlpt.text.vocabulary.protos import Piece
from mlpt.text.words import WHOLE_WORD_OR_SIGN

_WHITE_SPACE = "".join(rf"\x{{{code:x}}}" for code in range(0x3001) if chr(code).isspace())  # Python's, not Unicode's


def export_tokenizer(
    tokenizer: OwnTokenizer, folder: Path, max_length: int, target_languages: Sequence[str] = ()
) -> dict[str, object]:
    """Write what `AutoTokenizer` loads, with mlpt's ids. Returns the settings of config.json that depend on it."""
    if not isinstance(tokenizer, ImportedTokenizer):
        exported = as_tokenizer(as_vocabulary(tokenizer, "exported to transformers"), max_length)
        exported.save_pretrained(folder)
        ids = {f"{role}_token_id": getattr(exported, f"{role}_token_id") for role in ("pad", "bos", "eos", "mask")}
        return {"vocab_size": tokenizer.piece_count, **ids}
    translates = tokenizer.framing.decoder_start not in TAG_PLACES  # an encoder reads no language's tag
    names, own = tokenizer.names if translates else tokenizer.pieces, tokenizer.conventions.settings
    files = tokenizer.original_files(names[tokenizer.piece_count :])
    files["tokenizer_config.json"] = json.dumps(
        own | _tag_settings(tokenizer) | {"model_max_length": max_length}
    ).encode()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    roles = ("pad", "bos", "eos") if translates else ("pad", "bos", "eos", "cls", "sep")
    pieces = {role: own.get(f"{role}_token") for role in roles}
    settings: dict[str, object] = {f"{role}_token_id": tokenizer.ids.get(str(name)) for role, name in pieces.items()}
    if translates:
        settings["decoder_start_token_id"] = tokenizer.id_of(tokenizer.framing.decoder_start)
    if tokenizer.is_asked_in_words:
        settings["task_specific_params"] = {
            f"translation_{source}_to_{target}": {"prefix": tokenizer.prefix(source, target)}
            for source in tokenizer.source_languages
            for target in target_languages
            if source != target
        }
    return {"vocab_size": len(names), **settings}


def cut_into_words(folder: Path) -> None:
    """Make a tagger's tokeniser read each word and sign by itself and after a space, as `mlpt predict` does."""
    tokenizer = Tokenizer.from_file(path := str(folder / "tokenizer.json"))
    pattern = f"(?!{WORD_START})(?:{WHOLE_WORD_OR_SIGN.replace('Script=', '')})"  # mmBERT has spelled its spaces so
    words = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    if isinstance(own := tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
        own.add_prefix_space = True
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, own])
    tokenizer.save(path)


def _tag_settings(tokenizer: ImportedTokenizer) -> dict[str, Any]:
    """What a class needs that adds the tags itself, and the number of T5's sentinels."""
    if str(tokenizer.conventions.settings["tokenizer_class"]).startswith("T5"):
        return {"extra_ids": sum(piece.startswith("<extra_id_") for piece in tokenizer.special_pieces)}
    if SOURCE_TAG not in tokenizer.framing.marks:
        return {}
    names = tokenizer.names
    ids = [*map(tokenizer.ids.get, tokenizer.conventions.tags.values()), *range(tokenizer.piece_count, len(names))]
    tags = {index: names[index] for index in ids if index is not None}
    settings: dict[str, Any] = {"extra_special_tokens": list(tags.values())}
    if tokenizer.conventions.trailing:  # the others list them in tokenizer.json
        settings["added_tokens_decoder"] = {index: {"content": name, "special": True} for index, name in tags.items()}
    return settings


def as_tokenizer(vocabulary: Vocabulary, max_length: int) -> PreTrainedTokenizerFast:
    frame = vocabulary.source_frame
    if {*TAG_PLACES.values()} & {*frame.before, *frame.after}:
        raise UserError("This model's encoder reads a language's tag, which an export to transformers cannot give it.")
    proto, pieces, processor = parse(vocabulary), vocabulary.pieces, vocabulary.processor
    prepend = "always" if proto.normalizer_spec.add_dummy_prefix else "never"
    tokenizer = Tokenizer(_segmenter(proto, vocabulary.unknown))
    tokenizer.normalizer = _normalizer(proto)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(WORD_START, prepend, split=False), _breaking_reserved_names(proto)]
    )
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace(WORD_START, " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Replace(Regex(r"\A "), ""),
            decoders.Replace("\n", WORD_START),
        ]
    )
    ids = {"bos": vocabulary.bos, "eos": vocabulary.eos, "unk": vocabulary.unknown, "mask": vocabulary.mask}
    ids["pad"] = processor.pad_id() if processor.pad_id() >= 0 else vocabulary.eos
    marks = frame.before, tuple(map(vocabulary.id_of, vocabulary.framing.between_pair)), frame.after
    before, between, after = ([pieces[index] for index in own] for own in marks)
    tokenizer.post_processor = processors.TemplateProcessing(
        single=[*before, "$A", *after],
        pair=[*before, "$A", *between, "$B", *after],
        special_tokens=[(pieces[index], index) for own in marks for index in own],
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        model_max_length=max_length,
        model_input_names=["input_ids", "attention_mask"],
        split_special_tokens=True,  # a "</s>" in the text is text
        **{f"{role}_token": pieces[index] for role, index in ids.items() if index >= 0},
    )


def _segmenter(proto: Any, unknown: int) -> Any:
    kind, falls_back = proto.trainer_spec.model_type, proto.trainer_spec.byte_fallback
    if kind == TrainerSpec.UNIGRAM:
        return models.Unigram([(piece.piece, piece.score) for piece in proto.pieces], unknown, falls_back)
    if kind != TrainerSpec.BPE:
        raise UserError("Only unigram and BPE vocabularies can be exported to transformers. Use --format ctranslate2.")
    # SentencePiece stores no merges: it joins any two neighbours that spell a piece, the best piece first.
    scores = {piece.piece: piece.score for piece in proto.pieces if piece.type == Piece.NORMAL}
    merges = [
        (piece[:cut], piece[cut:])
        for piece in sorted(scores, key=lambda piece: -scores[piece])
        for cut in range(len(piece) - 1, 0, -1)
        if piece[:cut] in scores and piece[cut:] in scores
    ]
    ids = {piece.piece: index for index, piece in enumerate(proto.pieces)}
    return models.BPE(ids, merges, unk_token=proto.pieces[unknown].piece, fuse_unk=True, byte_fallback=falls_back)


def _normalizer(proto: Any) -> Any:
    """`Vocabulary.encode` in the terms of `tokenizers`."""
    steps = [
        normalizers.Replace(Regex(f"[{_WHITE_SPACE}]+"), " "),
        normalizers.Strip(),
        normalizers.NFC(),
        normalizers.Replace(WORD_START, "\n"),
    ]
    if rules := proto.normalizer_spec.precompiled_charsmap:
        steps.append(normalizers.Precompiled(rules))
        if proto.normalizer_spec.remove_extra_whitespaces:
            steps += [normalizers.Replace(Regex(" {2,}"), " "), normalizers.Strip()]
    return normalizers.Sequence(steps)


def _breaking_reserved_names(proto: Any) -> Any:
    """`tokenizers` would take the text "<s>" or "<0x41>" for that piece, unless it is cut before its last sign."""
    reserved = Piece.CONTROL, Piece.UNKNOWN, Piece.BYTE
    names = [piece.piece for piece in proto.pieces if piece.type in reserved]
    lasts = re.escape("".join(sorted({name[-1] for name in names})))
    return pre_tokenizers.Split(Regex(f"[{lasts}](?<={'|'.join(map(re.escape, names))})"), "merged_with_next")
