"""Work that spans subsystems."""
