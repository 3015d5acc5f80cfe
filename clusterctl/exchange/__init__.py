"""Brings an inventory in from other tools, and hands it out to them."""
