"""What a fine-tuning run rehearses so as not to forget: the parent's data, or else the parent's own translations."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mlpt.data.store import Manifest, Role, ShardWriter, Split, Store
from mlpt.hardware import default_device
from mlpt.inference.translation.translator import Translator
from mlpt.model.stored import Model, model_folder
from mlpt.support.errors import UserError
from mlpt.support.shared_work import Task, complete
from mlpt.text.languages import tag_among
from mlpt.text.tokenizer import Tokenizer
from mlpt.training.run.folder import RunDescription

_GENERATED_PAIRS, _FEWEST_PER_LANGUAGE = 4000, 40
_HELD_OUT_ONE_IN = 20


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


def parents_translations(parent: Model, own: Store, folder: Path) -> list[Store]:
    """The run's text in the parent's languages, translated by the parent into the others that it writes."""
    shards = own.split("train").values()
    sentences = Counter[str]()
    for column in (column for shard in shards for column in shard.columns):
        sentences[column.language] += column.sentences
    if not (known := [code for code in sentences if parent.vocabulary.knows(code)]):
        return []
    source = max(known, key=sentences.__getitem__)
    taught = {shard.languages[b] for shard in shards for a, b in shard.directions if shard.languages[a] == source}
    covered = {tag_among(code, parent.vocabulary.languages) for code in (source, *taught)}
    if not (targets := sorted(set(parent.target_languages) - covered)):
        return []
    folder /= own.fingerprint[:16] + parent.fingerprint[:16]  # other inputs must not find these pairs
    complete([Task(folder, lambda draft: _write_translations(parent, own, source, targets, draft))])
    return [Store(folder, Role.REPLAY)]


def _write_translations(parent: Model, own: Store, source: str, targets: list[str], folder: Path) -> None:
    texts = list(islice((row[source] for row in own.examples("train") if source in row), _GENERATED_PAIRS))
    each = min(len(texts), max(_FEWEST_PER_LANGUAGE, _GENERATED_PAIRS // len(targets)))
    parent.transformer.to(default_device())
    translator, vocabulary, shards = Translator(parent, beam=1), own.vocabulary, []
    one_way = tag_among(source, parent.vocabulary.languages) not in parent.target_languages
    for number, target in enumerate(targets):
        chosen = [texts[(number * each + offset) % len(texts)] for offset in range(each)]
        translations = translator.translate(chosen, target, source)
        rows = list(zip(vocabulary.encode(chosen), vocabulary.encode(translations), strict=True))
        held = len(rows) // _HELD_OUT_ONE_IN
        splits: dict[Split, list] = {"train": rows[held:], "valid": rows[:held]}
        for split, part in splits.items():
            if part:
                writer = ShardWriter(folder, f"{split}-{number}", [source, target], vocabulary)
                writer.append(part)
                shards.append(writer.finish(split, one_way=one_way))
    parent.transformer.cpu()
    vocabulary.save(folder)
    Manifest(languages=(source, *targets), shards=tuple(shards)).write(folder)
