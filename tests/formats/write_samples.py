"""Writes the samples of a format version that no release has stored yet: python -m tests.formats.write_samples"""

from dataclasses import replace
from pathlib import Path

from mlpt.model.stored import Model, ModelDescription
from mlpt.model.trained_on import Coverage, TrainedOn, sentence_hashes
from mlpt.training.run.checkpoints import CheckpointDescription
from mlpt.training.run.folder import RunDescription

HERE = Path(__file__).parent
TRAINED_ON = "The lazy dog. Mbwa analala!"


def write_samples() -> None:
    """Each is the sample of the version before, stored anew. One that is there already is never rewritten."""
    version = ModelDescription.model_fields["version"].default
    if not (folder := HERE / f"model-v{version}").exists():
        record = TrainedOn.public("someone/tiny-bert").extended(sentence_hashes([TRAINED_ON]), Coverage())
        replace(Model.load(HERE / f"model-v{version - 1}"), trained_on=record).save(folder)
    for kind in RunDescription, CheckpointDescription:
        version = kind.model_fields["version"].default
        if not (HERE / f"run-v{version}" / kind.FILE).exists():
            before = kind.read(HERE / f"run-v{version - 1}")
            before.model_copy(update={"version": version}).write(HERE / f"run-v{version}")


if __name__ == "__main__":
    write_samples()
