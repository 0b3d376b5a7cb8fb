"""What an exported folder says of itself, and translation with a CTranslate2 export. Nothing here imports torch."""

import ctypes
import json
import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mlpt.model.config import ModelConfig
from mlpt.model.hypotheses import Hypothesis
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.extras import import_extra
from mlpt.support.origin import Origin
from mlpt.support.storage import Description, verify_files
from mlpt.text.framing import Framing
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.tokenizer_kinds import load_tokenizer

Library = Literal["ctranslate2", "transformers"]
_CUBLAS = "libcublas.so.12"


class ExportDescription(Description):
    FILE = "mlpt.json"  # both libraries have a config.json of their own
    format: str = "mlpt export"
    version: int = 5
    library: Library
    precision: Literal["float32", "int8"]
    model: ModelConfig
    languages: tuple[str, ...]  # in the order of their tags
    target_languages: tuple[str, ...]
    origin: Origin | None = None
    has_shortlist: bool = False
    checksums: dict[str, str] = {}  # of the weights and the tokeniser; version 1 has none


def is_export(path: Path) -> bool:
    return (path / ExportDescription.FILE).is_file()


def adds_marks(vocabulary: Tokenizer) -> bool:
    """Whether CTranslate2 itself frames a source, which it can only do with <s> and </s>."""
    return vocabulary.framing == Framing()


def _usable_device(device: str | None) -> str:
    """On a GPU, CTranslate2 needs cuBLAS 12, which a torch for CUDA 13 does not bring."""
    if device == "cpu" or not (device or import_extra("ctranslate2").get_cuda_device_count()):
        return "cpu"
    of_wheel = Path(sysconfig.get_path("platlib"), "nvidia/cublas/lib", _CUBLAS)  # where the loader does not look
    try:
        ctypes.CDLL(str(of_wheel) if of_wheel.exists() else _CUBLAS)
    except OSError:
        need = f"On a GPU, CTranslate2 needs {_CUBLAS}. Run `{sys.executable} -m pip install nvidia-cublas-cu12`."
        if device:
            raise UserError(need) from None
        say(f"Translating on the CPU. {need}")
        return "cpu"
    return device or "cuda"


class ExportedTranslator:
    """A CTranslate2 export. It stands for both the model and its search."""

    def __init__(self, folder: Path, device: str | None = None) -> None:
        description = ExportDescription.read(folder)
        verify_files(folder, description.checksums)
        self.config, self.target_languages = description.model, description.target_languages
        self.vocabulary = load_tokenizer(folder, description.languages)
        self._names, self._has_shortlist = self.vocabulary.names, description.has_shortlist
        self._ids = {name: index for index, name in enumerate(self._names)}
        kind, _, number = _usable_device(device).partition(":")
        # By itself it would take four threads, whatever the cores that this process may use.
        threads = 0 if "OMP_NUM_THREADS" in os.environ else len(os.sched_getaffinity(0))
        try:
            self._translator = import_extra("ctranslate2").Translator(
                str(folder), kind, device_index=int(number or 0), intra_threads=threads
            )
        except (RuntimeError, ValueError, IndexError, MemoryError) as error:
            raise UserError(f"CTranslate2 cannot load {folder} ({error}). Export the model again.") from None
        self._adds_start = json.loads((folder / "config.json").read_bytes())["decoder_start_token"] is not None
        on_a_cpu = 1024 if self._has_shortlist else 4096  # a batch scores the shortlists of all its sources
        self.batch_tokens = on_a_cpu if self._translator.device == "cpu" else 65536

    def __call__(
        self,
        sources: Sequence[Sequence[int]],
        starts: Sequence[Sequence[int]],
        limits: Sequence[int],
        beam: int,
        unique_grams: int = 0,
    ) -> list[list[Hypothesis]]:
        forced = len(starts[0]) - 1
        results = self._translator.translate_batch(
            *self._spelled(sources, starts),
            beam_size=beam,
            num_hypotheses=beam,
            use_vmap=self._has_shortlist,
            return_scores=True,
            no_repeat_ngram_size=unique_grams,
            length_penalty=0,  # with any other, it stops once `beam` hypotheses have ended, before the best one has
            max_input_length=0,  # or it would cut long sources
            min_decoding_length=forced + 1,
            max_decoding_length=forced + max(limits) + 1,  # with </s>
        )
        return [self._by_mean_score(result, forced, limit) for result, limit in zip(results, limits, strict=True)]

    def log_probs(self, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """For each framed target, the log-probability of each token but the first, among those that it may write."""
        spelled = self._spelled(sources, [target[:-1] for target in targets])  # it adds </s>
        return [np.array(result.log_probs) for result in self._translator.score_batch(*spelled, max_input_length=0)]

    def _spelled(self, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> list[list[list[str]]]:
        """Both sides, without the marks that CTranslate2 puts before and around them itself."""
        inner = slice(1, -1) if adds_marks(self.vocabulary) else slice(None)
        sides = [source[inner] for source in sources], [target[self._adds_start :] for target in targets]
        return [[[self._names[index] for index in ids] for ids in side] for side in sides]

    def _by_mean_score(self, result: Any, forced: int, limit: int) -> list[Hypothesis]:
        found = []
        for names, score in zip(result.hypotheses, result.scores, strict=True):
            ids = [self._ids[name] for name in names[forced:][:limit]]
            found.append(Hypothesis(ids, score / (len(ids) + 1)))
        return sorted(found, key=lambda hypothesis: -hypothesis.score)
