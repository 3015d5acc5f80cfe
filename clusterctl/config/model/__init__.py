"""Every configuration field, with its type, default and description."""
