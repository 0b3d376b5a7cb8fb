from collections.abc import Iterator

import pytest

from tests.slurm.cluster import Cluster


@pytest.fixture
def cluster(slurm: Cluster) -> Iterator[Cluster]:
    """The session's cluster. A test that fails leaves no job running on it."""
    yield slurm
    slurm.cancel_all()
