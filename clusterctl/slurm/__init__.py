"""Slurm, through its clients on the host of slurm.role."""
