"""A simulated cluster on loopback."""
