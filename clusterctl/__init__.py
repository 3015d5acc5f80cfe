"""Run an HPC cluster from a workstation."""

__version__ = "0.1.0"
