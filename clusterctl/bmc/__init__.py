"""Service processors: power and hardware state."""
