"""Run folders: those that training writes, and those that ship with Swarm."""
