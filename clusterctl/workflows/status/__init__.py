"""Power, SSH and Slurm in one view."""
