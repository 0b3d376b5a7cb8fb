import pytest

from tests.toy import random_table, toy_store


@pytest.fixture(scope="package")
def store(tmp_path_factory):
    """So large that an update repeats no sentence."""
    tables = random_table("sw", 3000, (1, 25)), random_table("en de", 3000, (2, 20)), random_table("en fr", 2000)
    return toy_store(tmp_path_factory.mktemp("data"), *tables)


@pytest.fixture(scope="package")
def one_way_store(tmp_path_factory):
    """French is never a source."""
    tables = random_table("sw", 3000, (1, 25)), random_table("en de", 3000), random_table("en fr", 2000, one_way=True)
    return toy_store(tmp_path_factory.mktemp("data"), *tables)
