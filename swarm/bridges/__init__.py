"""PettingZoo and Gymnasium environments as an Env."""


def is_outside(name: str) -> bool:
    """Whether a scenario's name is of the form `pettingzoo:MODULE` or `gym:ID`."""
    return name.strip().lower().startswith(("pettingzoo:", "gym:", "gymnasium:"))
