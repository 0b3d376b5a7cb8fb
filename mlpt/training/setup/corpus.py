"""What a job reads: its own data, what it replays and its task, under one vocabulary."""

from itertools import compress
from pathlib import Path

from mlpt.config import Values, config_from
from mlpt.data.dropped import cleaning_summary
from mlpt.data.inputs import Inputs
from mlpt.data.prepare.folder import prepare
from mlpt.data.store import Store
from mlpt.interop.hub import is_imported
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.text.tokenizer import Tokenizer
from mlpt.training.run.folder import RunDescription
from mlpt.training.setup.new_model import most_pieces
from mlpt.training.setup.replay import (
    named_replay,
    parents_data,
    parents_translations,
    planned_replay,
    written_without_pairs,
)
from mlpt.training.setup.request import Job, is_public
from mlpt.training.setup.resolving import suited_config


def gather_stores(
    job: Job, values: Values, parent: Model | None, teacher: Model | None, stored: RunDescription | None
) -> tuple[list[Store], list[str]]:
    """The job's own comes first, prepared here if it is raw. With notes for the user."""
    own = _own_data(job, model := parent or teacher, values)
    replays = values.get("sampling.replay_share") == "auto" or config_from(values).sampling.replay_share > 0
    stores, notes = [own] if own else [], []
    if own and isinstance(job.data, Inputs):
        notes += cleaning_summary(own.manifest.outcomes, own.manifest.dropped.values(), own.folder)
        notes += own.manifest.notes
    if own and stored:
        stores += planned_replay(job.out, stored, named_replay(job.replay, own.vocabulary), own)
    elif own and parent and replays and not job.is_outline:
        stores += _replay(job, parent, values, own, notes)
    if job.task:
        stores.append(job.task.store(job.out / "task", (own or model).vocabulary))  # type: ignore[union-attr]
    return stores, notes


def joint_vocabulary(stores: list[Store], parent: Model | None, stored: RunDescription | None) -> Tokenizer:
    pieces = stores[0].vocabulary
    # Trimming drops the other languages' pieces, and so their tags.
    known = parent.vocabulary.languages if parent and pieces.is_extension_of(parent.vocabulary) else ()
    languages = [*known, *(code for store in stores for code in store.vocabulary.languages)]
    if stored:  # version 1 gave each spelling of a language a tag
        known = stored.languages or tuple(dict.fromkeys(languages))
    shards = (shard for store in stores for shard in store.split("train").values())
    read = {shard.languages[source] for shard in shards for source, _ in shard.directions}
    return pieces.with_tags(known).with_languages(languages).with_sources(read)


def _own_data(job: Job, model: Model | None, values: Values) -> Store | None:
    if isinstance(job.data, Inputs):
        pieces, extend = model.vocabulary if model else None, not job.teacher
        return prepare(
            job.data,
            job.out / "data",
            vocab_size=job.vocab_size,
            vocabulary=pieces,
            extend=extend,
            trim=job.trim_vocab,
            most_pieces=most_pieces(values, job.speed),
        )
    store = Store(job.data) if job.data else None
    if store and model:
        ours, theirs = ({*compress(each.pieces, ~each.is_byte)} for each in (store.vocabulary, model.vocabulary))
        # A grown or trimmed vocabulary keeps most of the smaller one's pieces. One that was learned apart does not.
        if not store.vocabulary.is_extension_of(model.vocabulary) and len(ours & theirs) < 0.9 * len(ours):
            spec = job.init or job.teacher
            raise UserError(f"{store.folder} has another vocabulary than {spec}. Prepare it with --vocab {spec}.")
        # The run takes its tokeniser from the data, whose pieces have no marks yet. Those are the model's to choose.
        store.vocabulary = store.vocabulary.with_framing(model.vocabulary.framing)
    return store


def _replay(job: Job, parent: Model, values: Values, own: Store, notes: list[str]) -> list[Store]:
    assert job.init is not None
    stores = named_replay(job.replay, own.vocabulary)
    if not stores and not is_imported(job.init):
        stores = parents_data(Path(job.init), own.vocabulary)
    if stores:
        stores = [store for store in stores if store.fingerprint != own.fingerprint]
        notes += [f"Replaying {store.folder.resolve()}, so that the model keeps what it learned." for store in stores]
        if stores and (unpaired := written_without_pairs(parent, stores)):
            stores += parents_translations(parent, own, job.out / "replay", None, notes, only=unpaired)
    elif not job.trim_vocab:
        config = suited_config(values, own, parent, job.speed)
        tokens = config.train.steps * config.train.batch_tokens * config.sampling.replay_share
        stores = parents_translations(parent, own, job.out / "replay", tokens if is_public(parent) else None, notes)
    return stores
