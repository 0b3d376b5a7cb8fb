"""Scores of a model's output, and the measures of transfer between languages."""
