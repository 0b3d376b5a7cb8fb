"""From the user's files to the memory-mapped token store."""
