"""Make a model smaller. The same as `mlpt prune`."""

import sys

from mlpt.cli.main import main

if __name__ == "__main__":
    main(["prune", *sys.argv[1:]])
