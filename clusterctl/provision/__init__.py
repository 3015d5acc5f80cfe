"""What a node needs to be installed: DHCP, a boot script, its secrets and cinc."""
