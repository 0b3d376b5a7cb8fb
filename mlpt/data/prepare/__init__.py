"""The stages from raw corpora to a store."""
