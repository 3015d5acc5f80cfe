"""Checks what this site's commands need, and says how to mend what is missing."""
