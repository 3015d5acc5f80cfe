"""The background process that keeps connections open between commands."""
