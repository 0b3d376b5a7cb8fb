"""What a run shows as it goes."""
