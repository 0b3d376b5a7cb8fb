"""Which examples an update holds, and their packed tensors."""
