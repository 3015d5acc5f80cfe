"""Which script the boot server hands to a node."""
