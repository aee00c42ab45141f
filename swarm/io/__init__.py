"""Stored files and their formats, and the code that users plug in."""
