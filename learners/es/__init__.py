"""Evolution strategies: a file for each algorithm."""
