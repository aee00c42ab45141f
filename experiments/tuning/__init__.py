"""`swarm tune`."""
