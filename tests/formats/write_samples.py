"""Writes the samples of a format version that no release has stored yet: python -m tests.formats.write_samples"""

from dataclasses import replace
from pathlib import Path

from mlpt.model.stored import Model, ModelDescription
from mlpt.model.trained_on import Coverage, TrainedOn, sentence_hashes
from mlpt.support.storage import remove
from mlpt.training.run.checkpoints import CheckpointDescription
from mlpt.training.run.folder import RunDescription

HERE = Path(__file__).parent
TRAINED_ON = "The lazy dog. Mbwa analala!"


def write_samples() -> None:
    """Each is the sample of the version before, stored anew."""
    version = ModelDescription.model_fields["version"].default
    remove(HERE / f"model-v{version}")
    record = TrainedOn.public("someone/tiny-bert").extended(sentence_hashes([TRAINED_ON]), Coverage())
    replace(Model.load(HERE / f"model-v{version - 1}"), trained_on=record).save(HERE / f"model-v{version}")
    for kind in RunDescription, CheckpointDescription:
        version = kind.model_fields["version"].default
        kind.read(HERE / f"run-v{version - 1}").model_copy(update={"version": version}).write(HERE / f"run-v{version}")


if __name__ == "__main__":
    write_samples()
