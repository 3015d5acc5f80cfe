"""The command line: options, questions and printing."""
