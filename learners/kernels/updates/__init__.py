"""Whole updates of the stock learners, each in one kernel. No algorithm is defined here."""
