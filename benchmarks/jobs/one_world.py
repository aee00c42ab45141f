"""One world through PettingZoo's parallel interface. Run as a script, it times mpe2."""

from typing import Any

import numpy as np
from job import Job, serve


def rate(job: Job, env: Any) -> float:
    env.reset(seed=job.seed)
    rng = np.random.default_rng(job.seed)
    choices = {agent: env.action_space(agent).n for agent in env.possible_agents}
    script = [{agent: rng.integers(n) for agent, n in choices.items()} for _ in range(500)]

    def work() -> int:
        for actions in script:
            env.step({agent: actions[agent] for agent in env.agents})
            if not env.agents:
                env.reset()
        return len(script)

    return job.rate(work)


def tag(job: Job) -> float:
    from mpe2 import simple_tag_v4

    return rate(job, simple_tag_v4.parallel_env())


if __name__ == "__main__":
    serve(tag)
