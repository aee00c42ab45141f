"""Multi-agent reinforcement learning: a file for each algorithm."""
