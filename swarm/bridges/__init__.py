"""Bridges to PettingZoo and Gymnasium, in both directions."""
