"""The built-in tasks, each with its scripted baseline."""

import pettingzoo

from swarm.scenarios.catalog import SCENARIOS, make
from swarm.scenarios.parallel import parallel_env
from swarm.scenarios.vector import vector_env

__all__ = ["make", "parallel_env", "vector_env"]

for _name in SCENARIOS:
    pettingzoo.register("parallel", f"swarm/{_name}-v0", parallel_env, kwargs={"name": _name})
