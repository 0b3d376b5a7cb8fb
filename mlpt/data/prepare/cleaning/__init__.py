"""Decides what becomes of each line: rules for a row by itself, then duplicates and held-out text."""
