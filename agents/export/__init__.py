"""Policies in forms that run without Swarm."""
