"""Tasks that are written for one world, and the kernels that run them for many."""
