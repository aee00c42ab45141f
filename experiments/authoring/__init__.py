"""`swarm new` and `swarm check`."""
