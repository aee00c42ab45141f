"""PettingZoo's registry, turn-based games and self-play."""

from pathlib import Path

import pettingzoo
import pytest
import torch

from swarm.agents import load_policy
from swarm.experiments import evaluate, resume, train
from swarm.scenarios import make

REGISTRY = [
    name
    for name in {**pettingzoo.aec_registry, **pettingzoo.parallel_registry}
    if not name.startswith("swarm/")
]
TICTACTOE = "pettingzoo:classic/tictactoe"
NIM = """
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class env(AECEnv):
    "Players take 1 to 3 of ten sticks in turn, and whoever takes the last wins."

    possible_agents = ["first", "second"]

    def observation_space(self, agent):
        return spaces.Dict(observation=spaces.Discrete(11), action_mask=spaces.MultiBinary(3))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observe(self, agent):
        return {"observation": self.sticks, "action_mask": np.arange(3) < self.sticks}

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.sticks = self.possible_agents[:], "first", 10
        self.rewards, self._cumulative_rewards = ({"first": 0, "second": 0} for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        assert action < self.sticks
        self.sticks -= action + 1
        self.agent_selection = "second" if mover == "first" else "first"
        if not self.sticks:
            self.rewards = {mover: 1, self.agent_selection: -1}
            self.terminations = dict.fromkeys(self.agents, True)
"""


@pytest.mark.parametrize("name", REGISTRY)
def test_every_entry_trains_or_says_what_to_install(swarm, name):
    small = ("learner.worlds=2", "learner.rollout_length=4", "scenario.step_limit=6")
    flags = [word for option in small for word in ("--set", option)]
    status, _, error = swarm("train", f"pettingzoo:{name}", "mappo", "--steps", 8, *flags)
    if name.startswith("atari/") and status:  # its games are not free to ship
        assert status == 2 and error.count("\n") == 1 and "install" in error
    else:
        assert status == 0, error


def test_a_step_is_a_turn_and_the_seed_seats_the_player():
    env = make(TICTACTOE)
    views = env.reset(torch.tensor([0, 1]), restart=False)
    assert views["player"].observation[:, 0, -1].tolist() == [1, 0]
    assert views["player"].legal.sum(-1).tolist() == [[9], [1]]
    for cell in (0, 3, 1, 4, 2):  # whoever starts gets a line; the other's choice is not played
        step = env.step(dict.fromkeys(env.teams, torch.full((2, 1), cell)))
        assert step.terminated.tolist() == [cell == 2] * 2
    assert step.rewards["player"].tolist() == (-step.rewards["opponent"]).tolist() == [[1], [-1]]


def test_players_who_share_their_rewards_are_one_team_and_named_teams_keep_their_seats():
    assert list(make("pettingzoo:classic/hanabi").teams) == ["agents"]
    views = make(TICTACTOE, 4, teams="player_2").reset()
    assert views["player_2"].observation[:, 0, -1].tolist() == [0] * 4


@pytest.mark.parametrize(("opponent", "is_perfect"), [({}, True), ({"opponent": "random"}, False)])
def test_self_play_finds_the_winning_strategy_of_nim(opponent, is_perfect, monkeypatch):
    """It leaves a multiple of four. In the control, a fixed opponent always takes one stick."""
    if opponent:
        monkeypatch.setattr(
            "swarm.core.policy.random_choices", lambda legal, _: legal[..., 0].long() * 0
        )
    Path("nim.py").write_text(NIM)
    options = {"learner.exploration_steps": 10_000, "learner.worlds": 32, "learner.gamma": 0.8}
    run = train("pettingzoo:nim.py", "idqn", steps="16k", opponents=opponent, options=options)
    winnable = [sticks for sticks in range(1, 11) if sticks % 4 and sticks != 9]
    seen = torch.cat([torch.eye(11)[winnable], torch.ones(len(winnable), 1)], 1)
    legal = torch.arange(3) < torch.tensor(winnable)[:, None]
    choices, _ = load_policy(run).predict(seen[:, None], legal=legal[:, None])
    assert ((choices[:, 0] + 1).tolist() == [sticks % 4 for sticks in winnable]) == is_perfect


@pytest.mark.parametrize("learner", ["ippo", "openai-es"])
def test_self_play_resumes_exactly_and_its_run_can_face_itself(learner):
    Path("nim.py").write_text(NIM)
    size = {"learner.worlds": 8} if learner == "ippo" else {"learner.population": 4}
    common = {"options": size | {"hall_of_fame": 2}, "progress": False}
    whole = train("pettingzoo:nim.py", learner, steps=800, **common)
    resumed = resume(train("pettingzoo:nim.py", learner, steps=400, **common), steps=800)
    assert load_policy(whole).weights.equal(load_policy(resumed).weights)
    mirrored = evaluate(whole, opponents={"opponent": "self"}, episodes=200)
    assert abs(mirrored["return"]) < 0.25  # each seat wins in turn


def test_a_policy_that_does_not_fit_the_other_team_cannot_play_it(swarm):
    status, _, error = swarm("train", "predator_prey", "ippo", "--opponent", "prey=self")
    assert status == 2 and "does not fit prey" in error
