"""What a fine-tuning run rehearses so as not to forget: the parent's data, or else the parent's own translations."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched, cycle, islice
from math import ceil
from pathlib import Path

from mlpt.data.store import Manifest, Role, ShardWriter, Split, Store
from mlpt.hardware import default_device
from mlpt.inference.translation.translator import Translator
from mlpt.model.stored import Model, model_folder
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.shared_work import Task, complete
from mlpt.text.languages import is_language, tag_among
from mlpt.text.tokenizer import Tokenizer
from mlpt.training.run.folder import RunDescription

_GENERATED_PAIRS, _FEWEST_PER_LANGUAGE = 4000, 40
_HELD_OUT_ONE_IN = 20
_PASSES = 2  # over generated pairs, at least. Writing one takes half as long as training on it once.


def named_replay(folders: Sequence[Path], vocabulary: Tokenizer) -> list[Store]:
    stores = [Store(folder, Role.REPLAY) for folder in folders]
    for store in stores:
        if not vocabulary.is_extension_of(store.vocabulary):
            raise UserError(
                f"--replay {store.folder} has another vocabulary. Prepare it with --vocab PARENT --fixed-vocab."
            )
    return stores


def planned_replay(run: Path, stored: RunDescription, named: Sequence[Store], own: Store) -> list[Store]:
    """What a run began to replay, in that order: each from a copy among `named`, or else from where it was."""
    copies, stores = {store.fingerprint: store for store in named}, []
    for folder, fingerprint in list(stored.replayable.items())[1:]:  # the first is the run's own data
        if not (store := copies.get(fingerprint) or _unchanged(run / folder, fingerprint)):
            raise UserError(f"{run} replays {folder}, which is gone or changed. Name a copy of it with --replay.")
        stores.append(store)
    known = {own.fingerprint, *stored.replayable.values()}
    if stored.config.sampling.replay_share and (new := [each for each in named if each.fingerprint not in known]):
        raise UserError(f"{run} was started without --replay {new[0].folder}. Leave it out, or choose another --out.")
    return stores


def parents_data(init: Path, vocabulary: Tokenizer) -> list[Store]:
    """The data that the parent's run read, as far as it is still there, unchanged, and readable with these pieces."""
    run, stores = model_folder(init).resolve().parent, []
    if model_folder(init).resolve().name == "model" and (run / RunDescription.FILE).is_file():
        for folder, fingerprint in RunDescription.read(run).replayable.items():
            if (store := _unchanged(run / folder, fingerprint)) and vocabulary.is_extension_of(store.vocabulary):
                stores.append(store)
    return stores


def _unchanged(folder: Path, fingerprint: str) -> Store | None:
    with suppress(UserError, OSError):
        if (store := Store(folder, Role.REPLAY)).fingerprint == fingerprint:
            return store
    return None


def written_without_pairs(parent: Model, stores: Sequence[Store]) -> set[str]:
    """The languages that it has learned to write from text alone. Replaying that text does not rehearse them."""
    shards = [shard for store in stores for shard in store.split("train").values()]
    alone, paired = (
        {code for shard in shards for code in shard.languages if (len(shard.columns) > 1) is wanted}
        for wanted in (False, True)
    )
    return (alone - paired) & {*parent.target_languages}


def parents_translations(
    parent: Model, own: Store, folder: Path, tokens: float | None, notes: list[str], only: Collection[str] = ()
) -> list[Store]:
    """The run's text in a language that the parent reads, translated by the parent into the others that it writes.

    `tokens` is how much a run from a public parent will replay, which bounds the time that translating takes.
    `only` has the languages to write, if not all.
    """
    shards, languages = own.split("train").values(), parent.vocabulary.languages
    sentences, pieces = Counter[str](), Counter[str]()
    for column in (column for shard in shards for column in shard.columns):
        sentences[column.language] += column.sentences
        pieces[column.language] += column.tokens
    if not (read := [code for code in +sentences if _reads(parent, code)]):
        if parent.target_languages:
            notes.append("The model reads none of your languages, so nothing is replayed, and it may forget its own.")
        return []
    # Public models translate best from English, which most of their pairs have on one side.
    source = max(read, key=lambda code: (tokens is not None and code == "en", sentences[code]))
    taught = {shard.languages[b] for shard in shards for a, b in shard.directions if shard.languages[a] == source}
    covered = {tag_among(code, languages) for code in (source, *taught)}
    if not (targets := sorted({*filter(is_language, only or parent.target_languages)} - covered)):
        return []
    name = own.fingerprint[:16] + parent.fingerprint[:16]  # other inputs must not find these pairs
    each = max(_FEWEST_PER_LANGUAGE, _GENERATED_PAIRS // len(targets))
    if tokens is not None:
        wanted = tokens / (_PASSES * 2 * pieces[source] / sentences[source])
        each = ceil(min(wanted, _GENERATED_PAIRS) / len(targets))
        name += f"-{each}"
    complete([Task(folder / name, partial(_write_translations, parent, own, source, targets, each))])
    better = (
        f" They keep up {' '.join(targets)}."
        if only
        else " Its data would serve better: see --replay." * (tokens is None)
    )
    notes.append(f"Replaying the model's own translations of your text.{better}")
    return [Store(folder / name, Role.REPLAY)]


def _reads(model: Model, code: str) -> bool:
    vocabulary = model.vocabulary
    return vocabulary.knows(code) and tag_among(code, vocabulary.languages) in vocabulary.source_languages


def _write_translations(parent: Model, own: Store, source: str, targets: list[str], each: int, folder: Path) -> None:
    texts = list(islice((row[source] for row in own.examples("train") if source in row), _GENERATED_PAIRS))
    each = min(each, len(texts))
    chosen = list(islice(cycle(texts), each * len(targets)))
    say(f"Translating {len(chosen):,} of your sentences into the model's other languages, to rehearse those.")
    parent.transformer.to(default_device())
    translator = Translator(parent, beam=1, raw=True)
    translations = translator.translate(chosen, [code for code in targets for _ in range(each)], source)
    parent.transformer.cpu()
    vocabulary, shards = own.vocabulary, []
    pairs = zip(vocabulary.encode(chosen), vocabulary.encode(translations, as_target=True), strict=True)
    is_written = tag_among(source, parent.vocabulary.languages) in parent.target_languages
    for number, (target, rows) in enumerate(zip(targets, batched(pairs, each), strict=True)):
        held = len(rows) // _HELD_OUT_ONE_IN
        splits: dict[Split, Sequence] = {"train": rows[held:], "valid": rows[:held]}
        for split, part in splits.items():
            if part:
                writer = ShardWriter(folder, f"{split}-{number}", [source, target], vocabulary)
                writer.append(part)
                shards.append(writer.finish(split, one_way=not (is_written and _reads(parent, target))))
    vocabulary.save(folder)
    Manifest(languages=(source, *targets), shards=tuple(shards)).write(folder)
