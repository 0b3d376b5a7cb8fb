"""The stages from raw corpora to a data folder, as tasks in a work folder that outlives an interruption."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from mlpt.data.prepare.cleaning.checking import check_part
from mlpt.data.prepare.cleaning.mending import is_judged, learn_judge
from mlpt.data.prepare.cleaning.selection import Selection
from mlpt.data.prepare.encoding import Cutting, cuttings_of, direction_columns, encode_part
from mlpt.data.prepare.job import LARGE_BYTES, Job
from mlpt.data.prepare.joining import Joined, join_parts, manifest_of
from mlpt.data.prepare.parts import Part, Staged
from mlpt.data.prepare.reading import read_share, write_plan
from mlpt.data.prepare.sample import make_vocabulary, write_missing
from mlpt.data.reserved import RESERVED
from mlpt.data.sources import Corpus
from mlpt.support.console import say
from mlpt.support.shared_work import Task, Workers, complete
from mlpt.support.storage import whole
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.tokenizer_kinds import load_tokenizer

_RunStage = Callable[[str, list[Task]], None]


class Pipeline:
    def __init__(self, job: Job, work: Path, processes: int) -> None:
        self._job, self._processes = job, processes
        self._is_large = job.is_large
        # Named by what they depend on, so that a changed request reuses the corpora that it shares with the last.
        as_written = job.vocabulary is not None and job.vocabulary.IS_IMPORTED
        self._corpora = [
            Staged(corpus, work / f"read-{index}-{_key(corpus)}{'-as-written' * as_written}", as_written)
            for index, corpus in enumerate(job.corpora)
        ]
        self._stored = [staged for staged in self._corpora if staged.corpus.role != "test"]
        names = [staged.folder.name for staged in self._corpora]
        self._folder = work / xxh3_64_hexdigest(repr((job.options, names)).encode())
        self._vocabulary_notes = self._folder / "vocabulary-notes.txt"
        self.result = self._folder / "data"

    def run(self) -> None:
        """Complete the folder `result`."""
        with Workers(self._processes) as workers:
            run_stage = partial(self._run_stage, workers)
            for stage in self._stages(run_stage):
                run_stage(*stage)
        complete([Task(self._folder / "finished", self._finish)])

    def _stages(self, run_stage: _RunStage) -> Iterator[tuple[str, list[Task]]]:
        """The tasks of each can be listed only once the one before is done."""
        corpora = self._corpora
        plans = [Task(own.plan_path, partial(write_plan, own.corpus, own.folder.parent)) for own in corpora]
        yield "Listing files", plans
        shares = [(staged, *share) for staged in corpora for share in enumerate(staged.plan.shares)]
        yield "Reading", [Task(own.share_path(at), partial(read_share, own, share)) for own, at, share in shares]
        # A small file may have been a compressed one.
        self._is_large |= sum(sum(staged.characters.values()) for staged in corpora) > LARGE_BYTES
        for staged in self._stored:
            direction_columns(staged)  # a mistake here should not wait for the encoding
        judged = filter(is_judged, corpora)
        yield "Learning word translations", [Task(own.judge_path, partial(learn_judge, own)) for own in judged]
        parts = [(staged, part) for staged in corpora for part in staged.parts]
        yield "Cleaning", [Task(part.checked_path, partial(check_part, staged, part)) for staged, part in parts]
        yield from self._selection.stages()
        yield "Making the vocabulary", [Task(self._vocabulary_notes, partial(self._write_vocabulary, run_stage))]
        cuttings = [(at, cutting) for at, staged in enumerate(self._stored) for cutting in self._cuttings(staged)]
        cut_parts = [(cutting, part) for _, cutting in cuttings for part in cutting.staged.parts]
        yield "Encoding", [Task(self._encoded(*each), partial(self._encode, *each)) for each in cut_parts]
        yield "Writing shards", [Task(self._joined(own), partial(self._join, at, own)) for at, own in cuttings]

    def _run_stage(self, workers: Workers, title: str, tasks: list[Task]) -> None:
        if self._is_large and tasks:
            say(f"{title}: {sum(not task.output.exists() for task in tasks):,} of {len(tasks):,} tasks to do.")
        complete(tasks, workers if self._is_large else None)  # a small job is done before workers have started

    @cached_property
    def _selection(self) -> Selection:
        return Selection(self._corpora, self._folder, self._job.one_way, self._job.keep_overlap)

    @cached_property
    def _languages(self) -> list[str]:
        return sorted({language for staged in self._stored for language in staged.languages})

    @cached_property
    def _vocabulary(self) -> Tokenizer:
        return load_tokenizer(self._folder, self._languages)

    def _cuttings(self, staged: Staged) -> list[Cutting]:
        return cuttings_of(staged, self._vocabulary, self._job.one_way) if staged.corpus.role != "test" else []

    def _encoded(self, cutting: Cutting, part: Part) -> Path:
        return self._folder / cutting.staged.folder.name / f"{part.index}{cutting.suffix}.tokens.npz"

    def _joined(self, cutting: Cutting) -> Path:
        return self._folder / cutting.staged.folder.name / f"joined{cutting.suffix}.json"

    def _write_vocabulary(self, run_stage: _RunStage, draft: Path) -> None:
        find_missing = partial(self._find_missing, run_stage)
        vocabulary, notes = make_vocabulary(self._job, self._corpora, self._selection, self._languages, find_missing)
        vocabulary.save(self._folder)
        draft.write_text("".join(f"{note}\n" for note in notes), encoding="utf-8")

    def _find_missing(self, run_stage: _RunStage, vocabulary: Tokenizer) -> set[str]:
        write = partial(write_missing, vocabulary, self._selection)
        tasks = [
            Task(self._folder / staged.folder.name / f"{part.index}.missing", partial(write, staged, part))
            for staged in self._corpora
            if staged.corpus.is_training
            for part in staged.parts
        ]
        run_stage("Finding rare characters", tasks)
        return {piece for task in tasks for piece in task.output.read_bytes().decode().split("\n") if piece}

    def _encode(self, cutting: Cutting, part: Part, draft: Path) -> None:
        encode_part(cutting, part, *self._selection.verdicts(cutting.staged, part), self._vocabulary, draft)

    def _join(self, index: int, cutting: Cutting, draft: Path) -> None:
        name, encoded = f"{index:05}{cutting.suffix}", [self._encoded(cutting, part) for part in cutting.staged.parts]
        joined = join_parts(cutting, encoded, self.result, name, self._vocabulary, self._job.one_way)
        draft.write_text(joined.model_dump_json(), encoding="utf-8")

    def _finish(self, draft: Path) -> None:
        corpora = [
            (staged, [Joined.model_validate_json(self._joined(own).read_bytes()) for own in self._cuttings(staged)])
            for staged in self._corpora
        ]
        manifest = manifest_of(corpora, self._job.options, self._vocabulary_notes.read_text("utf-8").splitlines())
        self._vocabulary.save(self.result)
        with whole(self.result / RESERVED) as reserved:
            self._selection.reserved.tofile(reserved)
        manifest.write(self.result)
        draft.touch()


def _key(corpus: Corpus) -> str:
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, corpus.paths)]
    return xxh3_64_hexdigest(repr((corpus, stamps)).encode())
