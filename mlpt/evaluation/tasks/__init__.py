"""What an evaluation measures, one file each."""
