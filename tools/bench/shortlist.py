"""A student's int8 export beside its teacher's, each with and without a shortlist, through the Python API.

    taskset -c 0 python tools/bench/shortlist.py TEACHER STUDENT DATA test.en test.de

DATA has the prepared pairs for the shortlist. The languages are those that end the files' names.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

from measure import ratios

from mlpt import load
from mlpt.data.readers.lines import read_lines
from mlpt.evaluation.metrics.translation import bleu
from mlpt.workflows import export

ROUNDS, SINGLE_SENTENCES = 3, 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("teacher", "student", "data", "source", "reference"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    texts, references = (list(read_lines(path)) for path in (arguments.source, arguments.reference))
    language = arguments.reference.name.removesuffix(".gz").rpartition(".")[2]
    models, scores, bulk, single = {}, {}, defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for role, data in product(("teacher", "student"), (None, arguments.data)):
            name = f"{role} with a shortlist" if data else role
            models[name] = load(export(getattr(arguments, role), Path(scratch, name), int8=True, shortlist=data).folder)
        for _, (name, model) in product(range(ROUNDS), models.items()):
            start = time.perf_counter()
            written = model.translate(texts, language)
            bulk[name].append((middle := time.perf_counter()) - start)
            for text in texts[:SINGLE_SENTENCES]:
                model.translate(text, language)
            single[name].append(time.perf_counter() - middle)
            scores[name] = bleu(written, references, language)
    for name, score in scores.items():
        gains = (ratios(seconds["teacher"], seconds[name]) for seconds in (single, bulk))
        print(f"{name}: BLEU {score:.1f}; speed over the teacher's, one sentence {next(gains)}, in bulk {next(gains)}")


if __name__ == "__main__":
    main()
