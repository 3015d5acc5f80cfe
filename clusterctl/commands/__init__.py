"""One module per command group: typed functions that return a report or a plan."""
