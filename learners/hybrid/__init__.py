"""Evolution strategies that gradients help: a file for each algorithm."""
