import torch

from swarm.core.noise import Noise, episode_seeds


def noise(seeds, step=0, owner=""):
    return Noise(seeds, torch.full_like(seeds, step), owner)


def test_a_worlds_luck_does_not_depend_on_its_batch():
    seeds = episode_seeds(9, "test")
    assert torch.equal(noise(seeds).normal("x", 3, 2)[4:5], noise(seeds[4:5]).normal("x", 3, 2))


def test_seeds_steps_purposes_and_owners_are_independent():
    seeds = torch.arange(20_000)
    draws = [
        noise(seeds).uniform("x"),
        noise(seeds + 1).uniform("x"),
        noise(seeds, step=1).uniform("x"),
        noise(seeds).uniform("y"),
        noise(seeds, owner="prey").uniform("x"),
        noise(seeds).uniform("x", 2)[:, 1],
    ]
    assert (torch.stack(draws).corrcoef() - torch.eye(6)).abs().max() < 0.03


def test_the_distributions():
    rng = noise(torch.arange(1000))
    uniform, normal = rng.uniform("x", 200), rng.normal("x", 200)
    assert uniform.min() > 0
    assert uniform.max() < 1
    assert (uniform.histc(10, 0, 1) / uniform.numel() - 0.1).abs().max() < 0.003
    assert abs(normal.mean()) < 0.01
    assert abs(normal.std() - 1) < 0.01


def test_more_episode_seeds_extend_fewer():
    assert torch.equal(episode_seeds(8, "a")[:3], episode_seeds(3, "a"))
    assert len({*episode_seeds(500, "a").tolist(), *episode_seeds(500, "b").tolist()}) == 1000
