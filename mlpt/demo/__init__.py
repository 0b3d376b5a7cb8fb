"""The whole job on a corpus made at run time."""
