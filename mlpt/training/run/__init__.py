"""A run's folder: its plan, checkpoints and best model."""
