"""From files and flags to the settings of a run."""
