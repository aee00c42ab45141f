"""VMAS's side of each benchmark. Its simulation rows never pay for a reset."""

from typing import Any

import job as shared
import torch
import vmas
from job import Job, serve
from torch import Tensor


def simulation(job: Job, name: str, **options: Any) -> float:
    env = vmas.make_env(name, job.worlds, job.device, seed=job.seed, **options)
    script = [env.get_random_actions() for _ in range(5)]

    def work() -> int:
        for actions in script:
            _, rewards, _, _ = env.step(actions)
        rewards[0][0].item()  # waits for a GPU
        return len(script) * job.worlds

    return job.rate(work)


def tag(job: Job) -> float:
    return simulation(job, "simple_tag")


def flocking(job: Job) -> float:
    return simulation(job, "flocking", n_agents=20)


def transport(job: Job) -> float:
    return simulation(job, "transport", n_agents=4)


def openai_es(job: Job) -> float:
    """Mirrored pairs, centred ranks and Adam, with the whole generation in one batch."""
    candidates, hidden, horizon = shared.CANDIDATES, shared.ES_HIDDEN, 25
    worlds = candidates * shared.EPISODES
    env = vmas.make_env("simple_spread", worlds, continuous_actions=False, seed=job.seed)
    inputs, outputs = env.observation_space[0].shape[0], int(env.action_space[0].n)
    sizes = [inputs * hidden, hidden, hidden * outputs, outputs]
    mean = 0.1 * torch.randn(sum(sizes))
    adam = torch.optim.Adam([mean], 0.03, weight_decay=0.005, maximize=True)

    def choose(weights: Tensor, observations: list[Tensor]) -> list[Tensor]:
        first, bias, last, offset = weights[:, None].split(sizes, -1)
        x = torch.stack(observations, 1).view(candidates, -1, inputs)
        x = bias.baddbmm(x, first.view(-1, inputs, hidden)).relu_()
        x = offset.baddbmm(x, last.view(-1, hidden, outputs))
        return list(x.argmax(-1).view(worlds, -1, 1).unbind(1))

    def generation() -> int:
        noise = torch.randn(candidates // 2, len(mean))
        noise = torch.cat([noise, -noise])
        weights, observations, returns = mean + 0.1 * noise, env.reset(), torch.zeros(worlds)
        for _ in range(horizon):
            observations, rewards, _, _ = env.step(choose(weights, observations))
            returns += rewards[0]
        ranks = returns.view(candidates, -1).mean(1).argsort().argsort() / (candidates - 1) - 0.5
        mean.grad = ranks @ noise / (0.1 * candidates)
        adam.step()
        return worlds * horizon

    return job.rate(generation)


with torch.no_grad():
    serve(tag, flocking, transport, openai_es)
