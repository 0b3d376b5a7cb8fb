"""Submit Slurm jobs that remove the near-duplicate documents of one language's crawl, with datatrove's MinHash.

After a failure or the time limit, run the same command again. Finished tasks are kept.
"""

import math
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from datatrove.executor import SlurmPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import JsonlReader, ParquetReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.hashing import HashConfig

from mlpt.data.crawl_words import Words

READERS = {"**/*.parquet": ParquetReader, "**/*.json*": JsonlReader}
MOST_TASKS = 1000  # a bucket's task opens a file of each
MINHASH = minhash.MinhashConfig(hash_config=HashConfig(hash_fc="sha1"))  # its xxhash is older than mlpt's


def submit(options: Namespace, pattern: str, file_count: int) -> str | int:
    """Returns the id of the last job, or -1 if nothing is left to do."""
    reader, tasks = READERS[pattern](str(options.crawl), glob_pattern=pattern), min(file_count, MOST_TASKS)
    work = options.out / ".work"  # hidden, so that `mlpt prepare` passes over it
    signatures, matches, removals = (str(work / name) for name in ("signatures", "matches", "removals"))
    stages = {
        "signatures": (tasks, [reader, minhash.MinhashDedupSignature(signatures, MINHASH, Words())]),
        "buckets": (MINHASH.num_buckets, [minhash.MinhashDedupBuckets(signatures, matches, config=MINHASH)]),
        "clusters": (1, [minhash.MinhashDedupCluster(matches, removals, MINHASH)]),
        "filter": (tasks, [reader, minhash.MinhashDedupFilter(removals), JsonlWriter(str(options.out))]),
    }
    last: Any = None
    for name, (count, pipeline) in stages.items():
        last = SlurmPipelineExecutor(
            pipeline,
            tasks=count,
            tasks_per_job=math.ceil(count / options.jobs),
            depends=last,
            job_name=f"mlpt-{name}",
            logging_dir=str(work / "logs" / name),
            partition=options.partition,
            time=options.time,
            mem_per_cpu_gb=options.memory,
            qos="",
            sbatch_args={"kill-on-invalid-dep": "yes"},
            env_command=f"export PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH",
        )
    last.run()
    return last.job_id


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("crawl", type=Path, help="a folder of JSON Lines or Parquet files, with a field `text`")
    parser.add_argument("out", type=Path, help="the folder for the documents that stay")
    parser.add_argument("--partition", required=True)
    parser.add_argument("--jobs", type=int, default=128, help="at most so many in each stage (default: %(default)s)")
    parser.add_argument("--time", default="24:00:00", help="of each job (default: %(default)s)")
    parser.add_argument("--memory", type=int, default=8, metavar="GB", help="of each job (default: %(default)s)")
    options = parser.parse_args()
    options.crawl, options.out = options.crawl.resolve(), options.out.resolve()
    counts = {pattern: len(list(options.crawl.glob(pattern))) for pattern in READERS}
    if not (pattern := next(filter(counts.get, counts), None)):
        parser.error(f"{options.crawl} holds no JSON Lines or Parquet files.")
    if options.out.is_relative_to(options.crawl):
        parser.error("the output would be read as part of the crawl. Choose a folder outside it.")
    job = submit(options, pattern, counts[pattern])
    print(f"{options.out} is complete" + ("." if job == -1 else f" once job {job} has succeeded."))


if __name__ == "__main__":
    main()
