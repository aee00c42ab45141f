"""PettingZoo, Gymnasium and VMAS environments as an Env."""


def is_outside(name: str) -> bool:
    """Whether a scenario's name is of the form `pettingzoo:MODULE`, `gym:ID` or `vmas:NAME`."""
    return name.strip().lower().startswith(("pettingzoo:", "gym:", "gymnasium:", "vmas:"))
