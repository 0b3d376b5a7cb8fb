"""The work on whole files behind the commands that apply a model."""
