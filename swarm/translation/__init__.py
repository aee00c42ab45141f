"""From the Python of rules, sensors and scripts to device functions."""
