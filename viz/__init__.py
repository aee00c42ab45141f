"""Pictures of teams at play: a live window, recordings, and single frames."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # or importing it prints a greeting
