"""DeepSpeed, the collectives and Slurm."""
