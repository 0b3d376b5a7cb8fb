"""Multilingual pretraining, fine-tuning and translation."""
