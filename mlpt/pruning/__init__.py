"""Makes a model smaller."""
