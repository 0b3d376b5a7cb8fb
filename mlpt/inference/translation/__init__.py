"""From text to its translation."""
