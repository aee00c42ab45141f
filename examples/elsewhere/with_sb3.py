"""Stable-Baselines3's PPO on `spread`, through SuperSuit. All agents share one policy.

pip install stable-baselines3 supersuit
"""

import supersuit
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from swarm.scenarios import parallel_env


def main(steps: int = 1_000_000) -> tuple[float, float]:
    """An agent's mean return, before and after training."""
    task = parallel_env("spread", continuous_actions=False)
    one_world = supersuit.pettingzoo_env_to_vec_env_v1(task)
    env = VecMonitor(supersuit.concat_vec_envs_v1(one_world, 8, base_class="stable_baselines3"))
    env = VecNormalize(env, norm_obs=False, gamma=0.9)  # the monitor still sees the true rewards
    model = PPO("MlpPolicy", env, n_steps=200, batch_size=600, learning_rate=1e-3, gamma=0.9)
    before, _ = evaluate_policy(model, env, n_eval_episodes=960, deterministic=False)
    model.learn(steps)
    after, _ = evaluate_policy(model, env, n_eval_episodes=960, deterministic=False)
    return before, after


if __name__ == "__main__":
    print("The return went from {:.1f} to {:.1f}.".format(*main()))
