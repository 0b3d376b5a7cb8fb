"""Classifies sentences, or tags words, with the head that the model keeps."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F

from mlpt.data.batching.batch import BatchReader, Needs, View
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.sampling import odds_of
from mlpt.data.batching.streams import Examples, Kind, Offer
from mlpt.data.labelled.tags import continuations
from mlpt.data.store import Role, Split, Store
from mlpt.inference.prediction import read_by_head
from mlpt.model.sequences import Sequences
from mlpt.objectives.base import Objective, ObjectiveConfig, Passes, Result, Setup
from mlpt.text.windows import windows_of


def _labelled(store: Store, split: Split) -> Iterator[Offer]:
    """Text, and its labels as a second side."""
    for index, shard in store.split(split).items():
        if store.roles[index] is Role.TASK:
            yield index, (0, 1), shard.languages, 1


class LabelledText(View):
    """Its `settings` are the model's."""

    def read(self, reader: BatchReader, examples: Examples) -> tuple[Sequences, tuple[np.ndarray, ...]]:
        """With the places that the head reads, how many of them each text has, and the stored labels."""
        vocabulary, frame = reader.vocabulary, reader.vocabulary.source_frame
        texts = (ids.tolist() for ids in reader.pieces(examples, 0))
        windows = windows_of(texts, reader.max_length - frame.count, vocabulary.split)
        owners = np.array([window.text for window in windows])
        text = reader.framed([np.array(window.ids) for window in windows], examples.languages[owners])
        places = np.flatnonzero(read_by_head(windows, frame, self.settings))
        counts = np.bincount(np.repeat(owners, text.lengths)[places])
        return text, (places, counts, np.concatenate(reader.pieces(examples, 1)).astype(np.int64))


LABELLED = Kind(
    3, "labelled", "with labels", "there is no --task", _labelled, lambda s: odds_of(s.labelled_share), "split"
)


class Task(Objective[ObjectiveConfig]):
    """A long text comes in windows, and its state is the mean over all of them.

    A tagger learns every piece. Where a word's first piece answers for it, the others learn to go on with its entity,
    since the pipelines of `transformers` read those too.
    """

    trains_label_head = True

    def __init__(self, config: ObjectiveConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self._text, labels = LabelledText("labelled", LABELLED, setup.model, salt=7), setup.model.labels
        own = range(len(labels))
        self._targets = np.array([*own, *(continuations(labels) if setup.model.label_pooling == "first" else own)])

    def needs(self) -> Needs:
        return Needs.of(self._text)

    def count(self, plan: Plan) -> int:
        return int(plan[LABELLED].lengths[:, 1].sum())

    def forward(self, passes: Passes) -> Result:
        head, part = passes.model.label_head, passes.batch.parts[LABELLED]
        assert head is not None
        places, counts, stored = passes.batch.answers[self._text]
        states_ND = passes.rows(passes.encoded(self._text), places)
        if passes.model.config.label_unit != "words":
            states_ND = Sequences(places, counts, states_ND.device).mean(states_ND).to(states_ND.dtype)
        logits_NC, labels_N = head(states_ND).float(), passes.tensor(self._targets[stored])
        losses_N = F.cross_entropy(logits_NC, labels_N, reduction="none")
        languages_N = passes.tensor(np.repeat(part.examples.languages[:, 0], part.examples.lengths[:, 1]))
        result = self.result_by_language(losses_N.sum(), losses_N.detach(), languages_N, part.weight)
        right_N = (logits_NC.argmax(1) == labels_N).float()
        result.tallies["accuracy"] = part.weight * torch.stack([right_N.sum(), right_N.new_full((), len(stored))])
        return result
