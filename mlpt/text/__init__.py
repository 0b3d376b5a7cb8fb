"""Language codes, normalisation and the shared vocabulary."""
