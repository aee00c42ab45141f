"""The two engines, and the shapes that they and the sensors work on."""
