"""Sensors: functions over one world, which read it whichever engine moved it."""
