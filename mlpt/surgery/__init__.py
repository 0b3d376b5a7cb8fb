"""Changes to a trained model's shape."""
