"""Structured pruning: which heads, feed-forward units and layers to remove, and what it costs."""
