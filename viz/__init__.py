"""Pictures of teams at play: a live window, recordings, and single frames."""
