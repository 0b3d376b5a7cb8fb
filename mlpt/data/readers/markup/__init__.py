"""Formats whose text stands inside markup. Those that `translate` reads too go through its parsers."""
