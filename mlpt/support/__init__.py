"""Plumbing that any part may use: errors, messages, stored folders and shared work."""
