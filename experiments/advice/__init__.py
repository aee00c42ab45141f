"""`swarm advise`: from a task and a few answers to a shortlist of learners."""
