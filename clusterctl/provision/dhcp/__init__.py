"""What the DHCP server knows about nodes."""
