"""Runs a command through a scheduler, with settings from the configuration."""
