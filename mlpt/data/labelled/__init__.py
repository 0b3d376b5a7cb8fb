"""Labelled files for classifiers and taggers."""
