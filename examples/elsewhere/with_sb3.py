"""Stable-Baselines3's PPO on `spread`, through SuperSuit. All agents share one policy.

pip install stable-baselines3 supersuit
"""

import supersuit
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

from swarm.scenarios import parallel_env


def main(steps: int = 300_000) -> tuple[float, float]:
    """An agent's mean return, before and after training."""
    one_world = supersuit.pettingzoo_env_to_vec_env_v1(parallel_env("spread"))
    env = VecMonitor(supersuit.concat_vec_envs_v1(one_world, 8, base_class="stable_baselines3"))
    model = PPO("MlpPolicy", env, n_steps=100, batch_size=600, learning_rate=2e-3, gamma=0.9)
    before, _ = evaluate_policy(model, env, n_eval_episodes=480)
    after, _ = evaluate_policy(model.learn(steps), env, n_eval_episodes=480)
    return before, after


if __name__ == "__main__":
    print("The return went from {:.1f} to {:.1f}.".format(*main()))
