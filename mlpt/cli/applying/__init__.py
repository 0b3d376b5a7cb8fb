"""The commands that apply a model to text."""
