"""The whole jobs, as Python functions."""
