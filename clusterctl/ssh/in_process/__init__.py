"""The fast transport: paramiko, in this process."""
