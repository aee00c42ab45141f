"""`swarm train` and `swarm resume`."""
