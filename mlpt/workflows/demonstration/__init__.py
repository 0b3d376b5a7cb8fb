"""The whole job on a CPU, with nothing to download."""
