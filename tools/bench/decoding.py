"""Beam search: mlpt beside `generate` of transformers, and beside mlpt's CTranslate2 int8 export if that is installed.

    taskset -c 0 python tools/bench/decoding.py [--shapes tiny-mt base] [--beam 4] [--repeats 3]
    taskset -c 0 python tools/bench/decoding.py --like WHOLE SMALLER ...

The models have random weights and equal sizes, and never end a sentence, so all write the same number of pieces:
24 for every sentence, or with uneven lengths 17 to 31, as the translations of equally long sources differ.
The peer is Marian, a light translator, with a key-value cache and fused attention. Its feed-forward has no gate
and is half as wide again. With --like, it has the first model's shape, and each model's shape is exported.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
import transformers
from measure import ENVIRONMENT, ratios, spread

from mlpt.config import load_config
from mlpt.inference.translation.translator import Translator
from mlpt.model.config import ModelConfig
from mlpt.model.stored import Model
from mlpt.model.transformer import Transformer
from mlpt.text.vocabulary import Vocabulary
from mlpt.text.vocabulary.training import learn_vocabulary

PIECES = 24  # of each source and each translation
# name -> the shape, the size of the vocabulary, and the sentences of a bulk run and of a one-by-one run
SHAPES = {"tiny-mt": (load_config("tiny-mt", []).model, 8000, 128, 8), "base": (ModelConfig(), 32000, 32, 2)}
_SPREAD = 7  # of uneven lengths: a deviation of 18%
Translate = Callable[[list[list[int]], list[int]], list[list[int]]]  # from sources and the outputs' lengths


class _AtLengths(transformers.StoppingCriteria):
    def __init__(self, lengths: torch.Tensor) -> None:
        self._ends = lengths + 2

    def __call__(self, ids: torch.Tensor, scores: torch.Tensor, **_: object) -> torch.Tensor:
        return ids.shape[1] >= self._ends.repeat_interleave(len(ids) // len(self._ends))


def vocabulary_of(size: int) -> Vocabulary:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    proto = ModelProto.FromString(learn_vocabulary(["a b c"], (), 300).proto)
    for number in range(len(proto.pieces), size - 1):
        proto.pieces.add(piece=f"▁{number}", score=-20)
    return Vocabulary(proto.SerializeToString(), ["de"])


def endless_model(config: ModelConfig, vocabulary: Vocabulary) -> Model:
    torch.manual_seed(0)
    transformer = Transformer(config, len(vocabulary)).eval().requires_grad_(False)
    transformer.embedding[vocabulary.eos] = 0  # its logit is then never among the best
    return Model(transformer, vocabulary, ("de",))


def with_mlpt(translator: Translator) -> Translate:
    return lambda sources, lengths: translator.translate_ids(sources, [translator.tag("de")] * len(sources), lengths)


def with_generate(config: ModelConfig, vocabulary: Vocabulary, beam: int, batch: int) -> Translate:
    sizes = {"attention_heads": config.heads, "ffn_dim": config.ffn_width * 3 // 2}
    shape = {f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()}
    shape |= {"encoder_layers": config.encoder_layers, "decoder_layers": config.decoder_layers}
    ids = {"pad_token_id": 1, "eos_token_id": vocabulary.eos, "decoder_start_token_id": vocabulary.tag("de")}
    marian = transformers.MarianConfig(
        vocab_size=len(vocabulary), d_model=config.width, activation_function="relu", **shape, **ids
    )
    model = transformers.AutoModelForSeq2SeqLM.from_config(marian, attn_implementation="sdpa").eval()
    model.final_logits_bias[0, [vocabulary.eos, ids["pad_token_id"]]] = -1e4
    settings = transformers.GenerationConfig(num_beams=beam, max_new_tokens=2 * PIECES, early_stopping=True, **ids)

    @torch.inference_mode()
    def translate(sources: list[list[int]], lengths: list[int]) -> list[list[int]]:
        inputs, outputs = torch.tensor([[vocabulary.bos, *source, vocabulary.eos] for source in sources]), []
        for own, ends in zip(inputs.split(batch), torch.tensor(lengths).split(batch), strict=True):
            outputs += model.generate(own, generation_config=settings, stopping_criteria=[_AtLengths(ends)]).tolist()
        # Less the start token, the padding, and the last step, which mlpt takes too, for </s>.
        return [[piece for piece in output if piece != ids["pad_token_id"]][1:-1] for output in outputs]

    return translate


def with_export(model: Model, beam: int) -> Translate:
    from mlpt.interop.exported import ExportedTranslator
    from mlpt.interop.exporting import export

    with tempfile.TemporaryDirectory() as scratch:
        export(model, Path(scratch, "export"), "ctranslate2", int8=True)
        return with_mlpt(Translator(ExportedTranslator(Path(scratch, "export")), beam))


def compare(
    title: str,
    contenders: dict[str, Translate],
    calls: list[tuple[list[list[int]], list[int]]],
    arguments: argparse.Namespace,
) -> None:
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(arguments.repeats):
        for name, translate in contenders.items():
            start = clock()
            outputs = [output for call in calls for output in translate(*call)]
            seconds[name].append((clock() - start) / len(outputs))
            assert list(map(len, outputs)) == [length for _, lengths in calls for length in lengths], name
    print(title)
    for name, times in seconds.items():
        gain = "" if name == "generate" else f", {ratios(seconds['generate'], times)} times as fast"
        print(f"  {name}: {spread([1000 * each for each in times], '.1f')} ms a sentence{gain}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--like", type=Path, nargs="+", metavar="MODEL", help="their shapes, in place of --shapes")
    parser.add_argument("--beam", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-batch", type=int, default=32, help="sentences in a call of generate")
    parser.add_argument("--cpu-time", action="store_true", help="for a core that is not idle")
    parser.add_argument("--no-export", action="store_true", help="leave CTranslate2 out")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    shapes, smaller = {name: SHAPES[name] for name in arguments.shapes}, {}
    if arguments.like:
        whole, *others = map(Model.load, arguments.like)
        shapes = {str(arguments.like[0]): (whole.transformer.config, len(whole.vocabulary), 128, 8)}
        smaller = dict(zip(arguments.like[1:], (other.transformer.config for other in others), strict=True))
    for name, (config, size, in_bulk, one_by_one) in shapes.items():
        vocabulary = vocabulary_of(size)
        model = endless_model(config, vocabulary)
        contenders = {
            "generate": with_generate(config, vocabulary, arguments.beam, arguments.peer_batch),
            "mlpt": with_mlpt(Translator(model, arguments.beam)),
        }
        has_export = find_spec("ctranslate2") and not arguments.no_export
        everyone = contenders | ({"int8 export": with_export(model, arguments.beam)} if has_export else {})
        for path, shape in smaller.items():
            everyone[f"int8 export of {path}"] = with_export(endless_model(shape, vocabulary), arguments.beam)
        sources = np.random.default_rng(0).choice(vocabulary.text_ids, (in_bulk, PIECES)).tolist()
        uneven = np.random.default_rng(0).integers(PIECES - _SPREAD, PIECES + _SPREAD, in_bulk, endpoint=True)
        for translate in everyone.values():
            translate(sources[:1], [2])  # warms up
        compare(f"{name}, one sentence", everyone, [([ids], [PIECES]) for ids in sources[:one_by_one]], arguments)
        compare(f"{name}, in bulk, equal lengths", everyone, [(sources, [PIECES] * in_bulk)], arguments)
        # CTranslate2 cannot be told a length for each sentence.
        compare(f"{name}, in bulk, uneven lengths", contenders, [(sources, uneven.tolist())], arguments)


if __name__ == "__main__":
    if not ENVIRONMENT.items() <= os.environ.items():  # the allocator reads its settings when a process starts
        os.execve(sys.executable, sys.orig_argv, ENVIRONMENT)
    main()
