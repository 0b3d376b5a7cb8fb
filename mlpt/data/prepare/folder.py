"""From raw files to prepared data."""

import fcntl
import os
import socket
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from mlpt.data.inputs import Inputs
from mlpt.data.prepare.job import Job
from mlpt.data.prepare.pipeline import Pipeline
from mlpt.data.store import Manifest, Store
from mlpt.support.errors import UserError
from mlpt.support.outputs import finish_publishing, hidden, is_taken, publish
from mlpt.support.storage import locked, remove
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.vocabulary.training import MOST_FOR_ONE_LANGUAGE


def prepare(
    inputs: Inputs,
    out: Path,
    *,
    vocab_size: int | None = None,
    vocabulary: Tokenizer | None = None,
    extend: bool = False,
    trim: bool = False,
    most_pieces: int = MOST_FOR_ONE_LANGUAGE,
) -> Store:
    """Write `out`, or open it if it already holds this request. Processes that call this at once share the work.

    To a given vocabulary, `extend` appends the pieces that the text needs. `trim` drops those that it has no use for.
    """
    if vocabulary and vocab_size is not None:
        raise UserError("--vocab-size cannot change a vocabulary that is given. Leave it out.")
    if trim and not vocabulary:
        raise UserError("--trim-vocab needs a model's vocabulary to trim. Name the model, or leave it out.")
    extend = extend and vocabulary is not None
    corpora = inputs.corpora(vocabulary.appended_languages if vocabulary else ())
    job = Job(corpora, inputs.one_way, inputs.keep_overlap, vocab_size, vocabulary, extend, trim, most_pieces)
    if not _is_prepared(out):
        _build(job, out.resolve())
    store = Store(out)
    # Version 1 did not record the files of a data set's folder.
    paths = job.paths if store.manifest.version > 1 else [file.path for corpus in corpora for file in corpus.files]
    if difference := store.manifest.request.difference(job.options, paths):
        raise UserError(f"{out} was prepared from other inputs: {difference}. Choose another --out, or delete it.")
    return store


def _is_prepared(out: Path) -> bool:
    taken = is_taken(out)
    if taken and not (out / Manifest.FILE).exists():
        raise UserError(f"{out} exists and is not prepared data. Choose another --out.")
    return taken


def _build(job: Job, out: Path) -> None:
    users = hidden(out, "lock")
    work, trash = users.with_suffix(".work"), users.with_suffix(".trash")
    cores = sorted(os.sched_getaffinity(0))
    # Ranks that share the same cores take turns, so the first does the work with a process on each core.
    crew = xxh3_64_hexdigest(repr((socket.gethostname(), cores)).encode())
    try:
        with locked(users, fcntl.LOCK_SH), locked(work / f"crew-{crew}.lock"):
            if not _is_prepared(out):
                pipeline = Pipeline(job, work, len(cores))
                pipeline.run()
                with locked(work / "publish.lock"):
                    finish_publishing(out)
                    if not _is_prepared(out):
                        publish(pipeline.result, out)
    finally:
        if (out / Manifest.FILE).exists() or not job.is_large:
            with suppress(BlockingIOError), locked(users, fcntl.LOCK_EX | fcntl.LOCK_NB):  # the last to leave
                remove(trash)
                if work.exists():
                    remove(work.rename(trash))  # a half-deleted work folder must never be continued from
                users.unlink()
