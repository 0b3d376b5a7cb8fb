"""The Transformer and its stored form."""
