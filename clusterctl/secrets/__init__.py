"""Passwords and encrypted files, held in memory only."""
