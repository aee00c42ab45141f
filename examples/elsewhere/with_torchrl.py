"""A TorchRL rollout of `predator_prey`, with a group of agents for each role.

pip install torchrl
"""

from tensordict import TensorDictBase
from torchrl.envs import PettingZooWrapper, check_env_specs

from swarm.scenarios import parallel_env


def main(steps: int = 20) -> TensorDictBase:
    env = PettingZooWrapper(parallel_env("predator_prey"), use_mask=True, return_state=True, seed=0)
    check_env_specs(env)
    return env.rollout(steps)


if __name__ == "__main__":
    print(main())
