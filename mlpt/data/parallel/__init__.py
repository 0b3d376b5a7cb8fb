"""Whether two texts translate each other, and where."""
