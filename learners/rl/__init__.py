"""Single-agent reinforcement learning. In a team, each agent is an independent learner."""
