"""The route from a crawl, through datatrove on Slurm, into prepared data."""

import gzip
import json
import random
import sys
from pathlib import Path

import pytest

from tests.data.helpers import prepared, stored
from tests.slurm.cluster import wait_until

SCRIPT = Path(__file__).parents[2] / "slurm" / "deduplicate.py"


def page(seed, letters, gap):
    draw = random.Random(seed)
    return gap.join("".join(draw.choices(letters, k=3)) for _ in range(50))


@pytest.mark.slow
def test_one_of_each_family_of_near_duplicates_reaches_the_store(tmp_path, slurm):
    pages = [page(seed, *(("abcdefgh", " "), ("水火山川田人口日", ""))[seed % 2]) for seed in range(12)]
    (tmp_path / "crawl").mkdir()
    for index, texts in enumerate([pages, [f"{text} share" for text in pages[:6]]]):
        records = "".join(json.dumps({"text": text, "url": "u"}) + "\n" for text in texts)
        (tmp_path / "crawl" / f"{index}.json.gz").write_bytes(gzip.compress(records.encode()))
    options = "--partition=main", "--jobs=1", "--memory=1"
    assert "once job" in slurm.output(sys.executable, str(SCRIPT), "crawl", "unique/id", *options, cwd=tmp_path)

    def logs():
        return "".join(path.read_text() for path in tmp_path.rglob("*.out"))

    wait_until(lambda: not slurm.output("squeue", "--noheader"), 300, logs)
    store = prepared(tmp_path, mono=[str(tmp_path / "unique")])
    found = stored(store, "id") + stored(store, "id", "valid")
    assert sorted(text.removesuffix(" share") for text in found) == sorted(pages), logs()
