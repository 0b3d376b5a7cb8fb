"""What a job will need, found without running it."""
