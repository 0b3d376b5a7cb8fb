"""The commands that judge a model and ready it for use."""
