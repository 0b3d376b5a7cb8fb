"""The vocabulary as a tokeniser of `transformers`, with mlpt's normalisation and SentencePiece's own."""

import re
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import TrainerSpec
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from mlpt.support.errors import UserError
from mlpt.text.framing import TAG_PLACES
from mlpt.text.vocabulary import WORD_START, Vocabulary
from mlpt.text.vocabulary.pieces import Piece, parse

_WHITE_SPACE = "".join(rf"\x{{{code:x}}}" for code in range(0x3001) if chr(code).isspace())  # Python's, not Unicode's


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
