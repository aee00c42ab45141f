"""Outside environments that bend the API: each gives the right result, or a line that says why."""

import json
import sys
from pathlib import Path

import pytest
import torch

from swarm.agents import load_policy
from swarm.experiments import evaluate, resume, train
from swarm.experiments.config.settings import Settings
from swarm.experiments.training.plan import make_plan
from swarm.experiments.training.trainer import Trainer
from swarm.scenarios import make

BASE = """
import numpy as np
from gymnasium import spaces

OPEN = []


class Base:
    "Two agents are each paid their choice, 0 or 1, for five steps."

    possible_agents = ["a", "b"]

    def __init__(self):
        OPEN.append(self)

    def close(self):
        OPEN.remove(self)

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def seen(self):
        return {agent: np.array([agent == "a"], np.float32) for agent in self.agents}

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.rng = self.possible_agents[:], 0, np.random.default_rng(seed)
        return self.seen(), {}

    def paid(self, actions):
        return {agent: float(actions[agent]) for agent in self.agents}

    def ends(self, actions):
        return dict.fromkeys(self.agents, self.time == 5), {}

    def step(self, actions):
        self.time += 1
        paid, (dead, late), seen = self.paid(actions), self.ends(actions), self.seen()
        self.agents = [a for a in self.agents if self.stays(a, dead.get(a) or late.get(a))]
        return seen, paid, dead, late, {}

    def stays(self, agent, ended):
        return not ended


class parallel_env(Base):
"""
EARLY_LIMIT = """
    "a earns 1 a step until its own time limit, or takes 6 and dies. b looks on for longer."

    def paid(self, actions):
        return {"a": 6.0 if actions["a"] else 1.0} if "a" in actions else {}

    def ends(self, actions):
        return {"a": actions.get("a") == 1}, {"a": self.time == 3, "b": self.time == 7}
"""
TINY = """
    def observation_space(self, agent):
        return spaces.Box(0, 1e-4, (1,))

    def seen(self):
        self.cue = self.rng.integers(2)
        return dict.fromkeys(self.agents, np.array([1e-4 * self.cue], np.float32))

    def paid(self, actions):
        return {agent: float(actions[agent] == self.cue) for agent in self.agents}
"""
PICTURE = """
    "The half of the picture that is bright is the choice that pays."

    def observation_space(self, agent):
        return spaces.Box(0, 255, (60, 60, 3), np.uint8)

    def seen(self):
        self.cue, picture = self.rng.integers(2), np.zeros((2, 30, 60, 3), np.uint8)
        picture[self.cue] = 255
        return dict.fromkeys(self.agents, picture.reshape(60, 60, 3))

    def paid(self, actions):
        return {agent: float(actions[agent] == self.cue) for agent in self.agents}
"""


def environment(body):
    Path("odd.py").write_text(BASE + body)
    return "pettingzoo:odd.py"


@pytest.mark.parametrize("learner", ["idqn", "qmix", "ippo", "maddpg"])
@pytest.mark.parametrize(("gamma", "earned"), [(0.95, 3), (0.5, 6)])
def test_an_agents_own_time_limit_is_no_death(learner, gamma, earned):
    """Staying is worth 1 / (1 - gamma): 20, or in the control only 2."""
    options = {"learner.gamma": gamma, "learner.worlds": 16, "episodes": 2}
    options |= {"learner.exploration_steps": 2000} if learner != "ippo" else {}
    run = train(environment(EARLY_LIMIT), learner, steps="8k", options=options, progress=False)
    assert evaluate(run, episodes=2)["return"] == earned / 2


@pytest.mark.parametrize(("tiny_range", "learns"), [(0.1, True), (0, False)])
def test_tiny_observations_are_learned_from(monkeypatch, tiny_range, learns):
    monkeypatch.setattr("swarm.bridges.roster.TINY_RANGE", tiny_range)
    run = resume(
        train(environment(TINY), "qmix", steps="2k", progress=False), steps="3k", progress=False
    )
    assert (evaluate(run)["return"] == 5) == learns
    assert (load_policy(run).predict([[0.0], [1e-4]])[0].tolist() == [0, 1]) == learns


def test_the_normaliser_starts_from_the_bounds_and_then_forgets_them():
    body = "    def observation_space(self, agent):\n        return spaces.Box(-1e6, 3e6, (1,))"
    trainer = Trainer(make_plan(Settings.parse({"scenario": environment(body), "learner": "ippo"})))
    mean, inv_std = trainer.policies[0].normaliser.mean_and_inv_std
    assert (mean.item(), 1 / inv_std.item()) == pytest.approx((1e6, 4e6 / 12**0.5))
    trainer.improve()
    mean, inv_std = trainer.policies[0].normaliser.mean_and_inv_std
    assert (mean.item(), inv_std.item()) == (0.5, 2)


@pytest.mark.parametrize(
    ("learner", "calls"),
    [
        *((n, False) for n in ("idqn", "vdn", "ippo", "maddpg", "one-plus-one")),
        ("qmix", True),
        ("mappo", True),
    ],
)
def test_state_is_called_only_for_a_learner_that_uses_it(learner, calls):
    name = environment(
        "    def state(self):\n        open('called', 'w')\n        return np.ones(3)"
    )
    evaluate(train(name, learner, steps=1, progress=False))
    assert Path("called").exists() == calls


@pytest.mark.parametrize(
    ("state", "fault"),
    [
        ("np.ones(len(self.agents) + 1)", "gave 3 numbers at first, and then 1"),
        ("np.ones(3) * (1 / (2 - self.time))", "failed with ZeroDivisionError"),
        ("np.full(3, np.nan)", "gave NaN"),
        ("self.missing", "failed with AttributeError"),
    ],
)
def test_the_joined_observations_replace_a_faulty_state(caplog, state, fault):
    caplog.set_level("INFO", "swarm")
    name = environment(f"    def state(self):\n        return {state}")
    train(name, "qmix", steps="3k", out="run", progress=False)
    assert caplog.text.count(f"state() {fault}") == 1
    assert load_policy("run").network.spec.state_size == 2
    assert evaluate(resume("run", steps="4k", progress=False))["return"] == 5


def test_a_state_that_fails_only_later_keeps_its_size():
    env = make(environment("    def state(self):\n        return np.full(3 - self.time % 2, 7)"))
    steps = [env.step({"agents": torch.ones(1, 2, dtype=torch.long)}) for _ in range(2)]
    assert [step.views["agents"].state.tolist() for step in steps] == [[[1, 0, 0]], [[7, 7, 7]]]


@pytest.mark.parametrize(("lr", "learns"), [(6e-3, True), (1e-9, False)])
def test_a_cnn_learns_from_a_picture(lr, learns):
    options = {"learner.lr": lr, "learner.worlds": 8, "scenario.image_size": 12}
    run = train(environment(PICTURE), "mappo", steps=1500, options=options, progress=False)
    assert load_policy(run).network.design.encoder == "cnn"
    assert (evaluate(run)["return"] > 4.5) == learns


def test_an_agent_that_dies_and_stays_listed_acts_again_at_once():
    body = """
    def ends(self, actions):
        return {"a": self.time == 5, "b": self.time in (2, 5)}, {}

    def stays(self, agent, ended):
        return self.time < 5
"""
    assert evaluate(train(environment(body), "idqn", steps="3k", progress=False))["return"] == 5


@pytest.mark.parametrize(
    "ends", ['{"__all__": self.time == 5}, {}', '{}, {"__all__": self.time == 5}']
)
def test_the_key_for_all_agents_ends_an_episode(swarm, ends):
    name = environment(f"    def ends(self, actions):\n        return {ends}")
    _, output, _ = swarm("eval", name, "--policy", "random", "--episodes", 2, "--json")
    assert json.loads(output)["steps"] == 10


@pytest.mark.parametrize(
    "command",
    [
        "train pettingzoo:odd.py ippo --steps 1 --set learner.worlds=4",
        "eval pettingzoo:odd.py --episodes 3",
        "check pettingzoo:odd.py",
        "compare pettingzoo:odd.py --learners one-plus-one --seeds 1 --steps 1 --workers 1",
    ],
)
def test_every_instance_is_closed(swarm, command):
    environment(f"    command = {command!r}")
    assert swarm(*command.split())[0] == 0
    plugins = (module for name, module in sys.modules.items() if name.startswith("swarm_plugin"))
    (module,) = (
        m for m in plugins if getattr(getattr(m, "parallel_env", 0), "command", 0) == command
    )
    assert module.OPEN == []


@pytest.mark.parametrize(
    ("method", "returns", "cause"),
    [
        (
            "reset(self, seed)",
            "super().reset(seed)[0]",
            "reset() must return (observations, infos)",
        ),
        ("step(self, actions)", "super().step(actions)[:4]", "terminations, truncations, infos)"),
        ("ends(self, actions)", "{}, {'b': self.late}", "odd.py:50: return {}, {'b': self.late}"),
        ("paid(self, actions)", "{'a': [1, 0]}", "a list of 2 rewards"),
        ("paid(self, actions)", "[1, 0]", "its rewards as a dict by agent, not list"),
    ],
)
def test_a_breach_of_the_api_is_named(swarm, method, returns, cause):
    name = environment(f"    def {method}:\n        return {returns}")
    status, _, error = swarm("train", name, "qmix", "--steps", 1)
    assert status == 2 and cause in error
