"""The arithmetic that each device does in its own way: attention, products and the loss."""
