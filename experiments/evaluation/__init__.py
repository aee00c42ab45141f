"""`swarm eval`, `swarm stress` and `swarm crossplay`."""
