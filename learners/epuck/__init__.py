"""The design methods that swarm roboticists use for the e-puck missions."""
