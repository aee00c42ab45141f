"""What the robot scenarios share: a robot, shaping, and parts of the scripted teams."""
