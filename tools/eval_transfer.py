"""Measure how well models transfer across languages. The same as `mlpt evaluate`."""

import sys

from mlpt.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
