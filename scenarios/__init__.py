"""The built-in tasks, each with its scripted baseline."""

import pettingzoo

from swarm.scenarios.catalog import SCENARIOS, make
from swarm.scenarios.parallel import parallel_env

__all__ = ["make", "parallel_env"]

for _name in SCENARIOS:
    pettingzoo.register("parallel", f"swarm/{_name}-v0", parallel_env, kwargs={"name": _name})
