"""The four training loops. Each named algorithm is a recipe on one of them, or has its own."""
