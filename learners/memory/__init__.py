"""Estimates of the most memory that each stock learner takes, to within a factor of two."""
