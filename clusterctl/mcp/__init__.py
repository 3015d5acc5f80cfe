"""The server through which an AI assistant looks at the cluster."""
