"""What the model learns from. An objective is one file here and one entry in mixture.OBJECTIVES."""
