"""`swarm watch`."""
