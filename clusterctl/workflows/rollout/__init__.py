"""Takes nodes through drain, wait, act, check and resume, a few at a time."""
