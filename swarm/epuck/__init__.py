"""The e-puck of the standard missions: its sensors, behaviours and state machines."""
