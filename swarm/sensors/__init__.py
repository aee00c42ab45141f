"""Sensors: kernels that read a World, whichever engine moved it."""
