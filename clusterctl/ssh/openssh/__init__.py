"""The transport for everything else: an ssh process that holds the connection."""
