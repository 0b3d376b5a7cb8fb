"""From files to batches: readers, preparation, the token store and batching."""
