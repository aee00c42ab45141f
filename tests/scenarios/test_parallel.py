"""Every scenario as a PettingZoo environment."""

import copy
from functools import partial

import numpy as np
import pettingzoo
import pytest
import torch
from pettingzoo import test as zoo
from pettingzoo.utils import parallel_to_aec

from swarm import UsageError
from swarm.scenarios import make, parallel_env
from swarm.scenarios.catalog import SCENARIOS, named_policies

pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|all zeros|single number)")


@pytest.mark.filterwarnings("error:.*(Live agent|dead last turn|No agents)")
@pytest.mark.parametrize("continuous", [None, False])
@pytest.mark.parametrize("name", SCENARIOS)
def test_pettingzoo_api_seed_and_state(name, continuous):
    build = partial(
        pettingzoo.make,
        "parallel",
        f"swarm/{name}-v0",
        max_cycles=12,
        continuous_actions=continuous,
    )
    zoo.parallel_api_test(build(), num_cycles=15)
    zoo.parallel_seed_test(build)
    zoo.state_test(parallel_to_aec(build()), build())
    env = build()
    for agent, observation in env.reset(seed=0)[0].items():
        assert env.observation_space(agent).contains(observation)


@pytest.mark.parametrize("name", SCENARIOS)
def test_pettingzoo_render(name, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("swarm.viz.renderer.has_display", lambda: True)
    monkeypatch.setattr("swarm.viz.display.Display.show", lambda *_: None)  # it waits in real time
    zoo.render_test(
        lambda render_mode: parallel_to_aec(parallel_env(name, render_mode=render_mode))
    )


def test_frames_change():
    env = parallel_env("predator_prey", render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render().copy()
    env.step({agent: np.ones(2, np.float32) for agent in env.agents})
    assert first.std() > 0 and (env.render() != first).any()


def test_it_plays_the_episode_that_make_does_and_a_caught_prey_leaves():
    batch, env = make("predator_prey", seed=3, prey=2), parallel_env("predator_prey", prey=2)
    views, (observations, _), counts = batch.reset(), env.reset(seed=3), []
    assert env.agents == ["predator_0", "predator_1", "predator_2", "prey_0", "prey_1"]
    hunt = named_policies(batch, "predators")["scripted"]
    while env.agents:
        seen = views["predators"].observation[0, 1].numpy()
        np.testing.assert_array_equal(observations["predator_1"], seen)
        chase = hunt.act(views["predators"], None, None)[0]
        step = batch.step({"predators": chase, "prey": torch.zeros(1, 2, 2)})
        actions = dict(zip(env.possible_agents, [*chase[0].numpy(), [0, 0], [0, 0]], strict=True))
        observations, rewards, terminations, truncations, infos = env.step(actions)
        assert rewards["predator_2"] == step.rewards["predators"][0, 2]
        views, counts = step.views, [*counts, len(env.agents)]
    assert sorted(set(counts)) == [0, 4, 5]
    assert all(terminations.values()) and not any(truncations.values())
    assert [info["success"] for info in infos.values()] == [1, 1, 1, 0]


def test_the_last_observation_is_the_one_reached():
    env = parallel_env("spread", max_cycles=1)
    before, _ = env.reset(seed=0)
    after, _, terminations, truncations, _ = env.step({agent: np.zeros(5) for agent in env.agents})
    np.testing.assert_array_equal(after["agent_0"][2:], before["agent_0"][2:])
    assert all(truncations.values()) and not any(terminations.values())


def test_resets_without_a_seed_follow_the_last_seed():
    env = parallel_env("spread")
    first, second, again = ([env.reset(seed)[0]["agent_0"].tolist()] for seed in (0, None, 0))
    assert first == again != second == [env.reset()[0]["agent_0"].tolist()]
    assert copy.deepcopy(env).reset(0)[0]["agent_0"].tolist() == first[0]


def test_out_and_in_again():
    assert make("pettingzoo:swarm/tag-v0", teams="adversary,agent").teams["agent"].commands == (5,)


def test_mistakes():
    env = parallel_env("spread", continuous_actions=False)
    with pytest.raises(UsageError, match="reset"):
        env.step({})
    env.reset()
    with pytest.raises(UsageError, match="an action for agent_1"):
        env.step({"agent_0": 0})
    with pytest.raises(UsageError, match=r"agent_0 takes an action in Discrete\(5\), not -1"):
        env.step(dict.fromkeys(env.agents, -1))
    with pytest.raises(UsageError, match="did you mean 'rgb_array'"):
        parallel_env("spread", render_mode="rgb")
    with pytest.raises(UsageError, match="outside environment"):
        parallel_env("gym:CartPole-v1")
