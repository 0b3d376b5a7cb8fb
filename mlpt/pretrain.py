"""`mlpt pretrain` as a script, for `deepspeed mlpt/pretrain.py`."""

import sys

from mlpt.cli.main import main

if __name__ == "__main__":
    main(["pretrain", *sys.argv[1:]])
