"""`python -m mlpt`, which is what `torchrun -m mlpt` runs."""

from mlpt.cli.main import main

if __name__ == "__main__":
    main()
