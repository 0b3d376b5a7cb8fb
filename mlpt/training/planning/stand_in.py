"""Made-up data, so that a job can be checked or planned before there is any: random pieces, in a real store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory

import numpy as np

from mlpt.config import config_from
from mlpt.data.store import Manifest, ShardWriter
from mlpt.interop.loading import load_model
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.vocabulary.pieces import with_pieces
from mlpt.text.vocabulary.training import MOST_FOR_ONE_LANGUAGE, default_size, learn_vocabulary
from mlpt.training.setup.new_model import most_pieces, tokens_read
from mlpt.training.setup.request import Job, asked_values

_ROWS = 64
_TEXT_PIECES, _PAIR_PIECES = (16, 256), (8, 56)  # the shortest and the longest: paragraphs, and sentences
_CHARACTERS_PER_TOKEN = 4


@contextmanager
def with_stand_ins(job: Job, languages: int, vocab_size: int | None = None) -> Iterator[Job]:
    """The job with a scratch run folder, and with made-up data if it has none."""
    with TemporaryDirectory() as scratch:
        job = replace(job, out=Path(scratch, "run"))
        if job.data is None:
            # It stands for data of any size, so the limit on passes must not shorten or reshape the job.
            job = replace(job, data=Path(scratch, "data"), settings=(*job.settings, "sampling.max_passes=null"))
            _write(Path(scratch, "data"), _vocabulary(job, languages, vocab_size))
        yield job


def _vocabulary(job: Job, languages: int, size: int | None) -> Tokenizer:
    """The initial model's, or one of the size that `prepare` would choose for as much text as the recipe reads."""
    codes = ["q" + "".join(letters) for letters in islice(product(ascii_lowercase, repeat=2), languages)]  # private use
    if job.init:
        own = load_model(job.init).tokenizer()
        return own if len(own.languages) > 1 else own.with_languages(codes[:2])
    draft = config_from(values := asked_values(job, None, None, None))
    speed = job.speed if draft.train.minutes else None
    characters = round(tokens_read(values, draft, MOST_FOR_ONE_LANGUAGE, speed) * _CHARACTERS_PER_TOKEN)
    size = size or default_size(characters, languages, most_pieces(values, speed))
    small = learn_vocabulary([" ".join(codes)], codes, 300 + len(codes))
    return with_pieces(small, {f"#{number}": -1e6 for number in range(size - len(small))})


def _write(folder: Path, vocabulary: Tokenizer) -> None:
    """Text in each language, and pairs of the first with each other one."""
    random, shards, (first, *others) = np.random.default_rng(0), [], vocabulary.languages
    for number, codes in enumerate([*([code] for code in vocabulary.languages), *([first, code] for code in others)]):
        bounds = _TEXT_PIECES if len(codes) == 1 else _PAIR_PIECES
        lengths = random.integers(*bounds, _ROWS * len(codes), endpoint=True)
        writer = ShardWriter(folder, f"train-{number}", codes, vocabulary)
        starts = np.arange(_ROWS) == 0 if len(codes) == 1 else None  # one document, of about 8,700 tokens
        writer.append_flat(random.choice(vocabulary.text_ids, lengths.sum()), lengths, starts)
        shards.append(writer.finish("train"))
    vocabulary.save(folder)
    Manifest(languages=vocabulary.languages, shards=tuple(shards)).write(folder)
