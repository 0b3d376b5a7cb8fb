"""`mlpt finetune` as a script, for `deepspeed mlpt/finetune.py`."""

import sys

from mlpt.cli.main import main

if __name__ == "__main__":
    main(["finetune", *sys.argv[1:]])
