"""Each fused update against its definition in plain torch, from the same experience."""

import logging
from dataclasses import dataclass, replace
from functools import wraps

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from swarm.agents.networks.team import TeamNetwork
from swarm.backend.accelerate import plain_torch
from swarm.core.batch import overlay, stack
from swarm.core.env import TeamSpec, View
from swarm.core.layout import numbered
from swarm.core.noise import Noise, generator
from swarm.core.policy import forget
from swarm.io.notices import afresh
from swarm.learners import IPPO, MADDPG, QMIX, QMixer, losses
from swarm.learners.catalog import LEARNERS
from swarm.learners.common.batches import Sequences
from swarm.learners.common.optimiser import Adam
from swarm.learners.kernels import stock
from swarm.learners.loops.q_learning import QLearning
from swarm.rollout.arena import Trajectory
from swarm.rollout.steps import Transition

MIXED = TeamSpec("team", ("a", "a", "b", "b"), (3, 3, 2, 2), (7, 7, 4, 4), 19, 11)
ALONE = TeamSpec("team", ("a",), (1,), (2,), 3, 2)
HORIZON = 7


class Chaos:
    """An Arena, and its Match and Env, whose steps are random but for the policy's actions.

    Agents die and are paid later, or leave at a time limit of their own. Episodes end and are cut
    short, choices are masked, messages are lost, and the dead see NaN.
    """

    team, seed = "team", 0

    def __init__(self, spec, opponents=None):
        self.spec, self.teams, self.opponents = spec, {"team": spec}, opponents or {}
        self.steps, self.rng, self.view, self.memory = 0, generator("chaos"), None, None
        self.match = self.env = self

    def rand(self, *shape):
        return torch.rand(shape, generator=self.rng)

    def look(self, alive, seed, step):
        spec, (worlds, agents) = self.spec, alive.shape
        legal = (self.rand(worlds, agents, max(spec.choices)) < 0.7) & spec.legal
        legal[..., 1] |= ~legal.any(-1)
        heard = (self.rand(worlds, agents, 2) * (agents + 1)).long() - 1
        heard = heard.where(alive.gather(1, heard.clamp_min(0).flatten(1)).view_as(heard), -1)
        observation = 1 + 3 * self.rand(worlds, agents, spec.observation_size) ** 9
        observation = observation.where(alive[..., None], torch.nan)
        return View(
            observation, self.rand(worlds, spec.state_size), alive, legal, heard, seed, step
        )

    def reset(self, seeds):
        alive = torch.ones(len(seeds), self.spec.agents, dtype=torch.bool)
        return {"team": self.look(alive, seeds, torch.zeros_like(seeds))}

    def collect(self, policy, steps, worlds, **_):
        self.view = self.view or self.reset(torch.arange(worlds))["team"]
        first_memory, played = self.memory, []
        for _ in range(steps):
            view = self.view
            with torch.no_grad(), plain_torch():
                action, memory = policy.act(view, self.memory, Noise(view.seed, view.step, "team"))
            survives = view.alive & (self.rand(*view.alive.shape) > 0.1)
            reached = self.look(survives, view.seed, view.step + 1)
            terminated = self.rand(worlds) < 0.05
            truncated = (reached.step >= HORIZON) & ~terminated
            reward = self.rand(*view.alive.shape) + view.observation[..., 0].nan_to_num() - 1
            played.append(Transition(view, action, reward, terminated, truncated, reached))

            stays = replace(reached, alive=survives & (self.rand(*survives.shape) > 0.05))
            self.view = overlay(stays, terminated | truncated, self.reset(view.seed + 99)["team"])
            self.memory = forget(memory, terminated | truncated)
        self.steps += steps * worlds
        return Trajectory(stack(played), first_memory)


@pytest.fixture(autouse=True)
def no_other_teams(monkeypatch):
    """The replay buffers take their shapes from one step of a real Match."""

    def dummy(arena, policy, steps):
        view = arena.reset(torch.zeros(1, dtype=torch.int64))["team"]
        action, _ = policy.act(view, None, Noise(view.seed, view.step))
        never = torch.tensor([False])
        step = Transition(view, action, torch.zeros(view.alive.shape), never, never, view)
        return Trajectory(stack([step] * steps), None)

    for loop in ("q_learning", "off_policy"):
        monkeypatch.setattr(f"swarm.learners.loops.{loop}.dummy_trajectory", dummy)


def build(kind, spec=MIXED, **options):
    kind, arena = LEARNERS.get(kind, kind), Chaos(spec)
    small = {"worlds": 13, "rollout_length": 5, "lr": 1e-3, "max_grad_norm": 0.3}
    if hasattr(kind, "updates"):
        small |= {"updates": 3, "updates_per_target": 2, "batch_size": 21, "buffer_size": 100}
    else:
        small |= {"minibatches": 2, "clip": 0.01}
    recipe = kind(**small | options).for_team(spec)
    return recipe.build(arena, recipe.new_policy(spec, 0)), arena


def trained(kind, spec=MIXED, **options):
    """All that a checkpoint holds after three rollouts, and the last one's metrics."""
    learner, arena = build(kind, spec, **options)
    for _ in range(3):
        metrics = learner.improve(arena)
    return learner.state_dict(), metrics


def assert_matches_plain_torch(kind, spec=MIXED, **options):
    state, metrics = trained(kind, spec, **options)
    with plain_torch():
        expected_state, expected_metrics = trained(kind, spec, **options)
    assert_close(metrics, expected_metrics, atol=1e-5, rtol=1e-3)
    # A weight moves by about 1e-3 in each of the 9 or 12 updates.
    assert_close(numbers(state), numbers(expected_state), atol=3e-5, rtol=1e-4)


def numbers(state, path=""):
    if isinstance(state, dict | list):
        items = state.items() if isinstance(state, dict) else enumerate(state)
        return {k: v for key, part in items for k, v in numbers(part, f"{path}/{key}").items()}
    return {path: state} if isinstance(state, torch.Tensor | int | float) else {}


DISCRETE, ODD = {"actions": "discrete"}, {"hidden": (21, 5, 70), "activation": "tanh"}
FUSED = [
    *((kind.__name__.lower(), {}) for kind in stock.RECIPES),
    ("ippo", DISCRETE | {"activation": "relu", "sharing": "none", "reshuffle": True}),
    ("ippo", {"hidden": (), "normalise": False, "gae_lambda": 0}),
    ("mappo", DISCRETE | ODD | {"control": "centralized", "max_grad_norm": 100}),
    ("mappo", {"control": "grouped", "sharing": "none", "critic_hidden": (100,)}),
    ("commnet", DISCRETE | {"sharing": "role", "rounds": 3, "hidden": (9, 20), "ids": True}),
    ("idqn", {"control": "networked", "channel": "bits", "scale_rewards": False}),
    ("drqn", ODD | {"control": "grouped", "exploration": "boltzmann"}),
    ("dial", {"bits": 3, "last_action": True, "channel_noise": 0.5, "sharing": "role"}),
    ("vdn", {"control": "networked", "memory": "gru", "hidden": (18,), "td_lambda": 0}),
    ("qmix", {"control": "centralized", "memory": "gru", "max_grad_norm": 100}),
    ("qmix", {"sharing": "none", "rollout_length": 1, "mixer_skip": False}),
    ("iddpg", DISCRETE | {"control": "networked"}),
    ("maddpg", DISCRETE | ODD | {"sharing": "role", "action_l2": 1}),
    ("maddpg", {"control": "centralized", "critic_hidden": (), "action_l2": 1}),
]


def test_the_kernels_were_tested_against_these_definitions():
    assert stock.digest() == stock.TESTED_DIGEST, (
        "A definition has changed, which turns the fused updates off. Put the new digest in "
        "learners/kernels/stock.py, and the other tests of this file check that they still agree."
    )


@pytest.mark.parametrize(("name", "options"), FUSED)
def test_a_fused_update_gives_the_weights_of_its_definition(name, options):
    assert stock.is_fused(build(name, **options)[0])
    assert_matches_plain_torch(name, **options)


@pytest.mark.parametrize("name", ["mappo", "qmix", "dial", "maddpg"])
def test_so_it_does_for_one_agent(name, monkeypatch):
    """The other kernels stay on: with nobody left to see, what the dead are paid fits to noise."""
    fused, _ = trained(name, ALONE)
    monkeypatch.setattr(stock, "digest", lambda: "that of other code")
    assert_close(numbers(fused), numbers(trained(name, ALONE)[0]), atol=3e-5, rtol=1e-4)


def test_the_experience_has_all_that_is_awkward():
    learner, arena = build("dial")
    learner.improve(arena)
    learner.improve(arena)
    steps = learner.replay.gather(torch.arange(len(learner.replay))).steps
    leaves = steps.reached.alive[:-1] & ~steps.view.alive[1:] & (steps.view.step[1:] > 0)[..., None]
    assert steps.terminated.any() and steps.truncated[:-1].any() and leaves.any()
    assert (steps.reward * ~steps.view.alive).any()
    assert (MIXED.legal & ~steps.reached.legal).any()
    assert (steps.view.neighbours[steps.view.alive] < 0).any()


@pytest.mark.parametrize("name", ["mappo", "qmix", "maddpg"])
def test_an_update_leaves_the_last_policy_as_it_was(name):
    learner, arena = build(name)
    learner.improve(arena)
    policy, weights = learner.policy, learner.policy.weights.clone()
    learner.improve(arena)
    assert policy.weights.equal(weights) and not learner.policy.weights.equal(weights)


@dataclass(frozen=True)
class UnclippedPPO(IPPO):
    def policy_loss(self, log_prob, batch):
        return -(log_prob - batch.old_log_prob).exp() * batch.advantage


class Doubling(QMixer):
    def mix(self, q, hyper_outputs):
        return 2 * super().mix(q, hyper_outputs)


@dataclass(frozen=True)
class DoubledQMIX(QMIX):
    def mixer(self, spec):
        return Doubling(spec.agents, spec.state_size)


@dataclass(frozen=True)
class MyopicMADDPG(MADDPG):
    def td_target(self, reward, discount, next_value, truncated):
        return reward


@dataclass(frozen=True)
class NarrowQMIX(QMIX):
    hidden: tuple[int, ...] = (8,)


class Linear(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.layer = nn.Linear(inputs, outputs)

    def forward(self, x):
        return self.layer(x)


def reason_given(caplog, learner, arena):
    with afresh(), caplog.at_level(logging.INFO, "swarm"):
        learner.improve(arena)
    said = [line for line in caplog.messages if line.startswith("Updating in plain torch")]
    return "".join(line.partition("because ")[2] for line in said)


@pytest.mark.parametrize(
    ("kind", "options", "reason"),
    [
        (UnclippedPPO, {}, "UnclippedPPO.policy_loss is your own."),
        (DoubledQMIX, {}, "DoubledQMIX.mixer is your own."),
        (MyopicMADDPG, {}, "MyopicMADDPG.td_target is your own."),
        (NarrowQMIX, {}, ""),
        ("idqn", {"network_class": Linear}, "a network is your own."),
        ("mappo", {"critic_network": Linear}, "a network is your own."),
        ("mappo", {"memory": "gru"}, "its actor has a memory."),
        ("qmix", {"pooling": "mean"}, "it has pooling=mean."),
        ("qmix", {"per_alpha": 0.5}, "it has per_alpha=0.5."),
        ("ippo", {"separate_grad_clip": True}, "it has separate_grad_clip=true."),
        ("idqn", {"dueling": True}, "it has dueling=true."),
        ("maddpg", {"n_critics": 2}, "it has n_critics=2."),
    ],
)
def test_what_a_kernel_does_not_know_takes_the_plain_path(caplog, kind, options, reason):
    assert reason_given(caplog, *build(kind, **options)) == reason
    assert_matches_plain_torch(kind, **options)


def test_so_does_a_swapped_part(caplog):
    class SignSGD(Adam):
        def step(self, weights, gradient, max_grad_norm):
            return weights.detach() - gradient.sign()

    learner, arena = build("vdn", updates=1)
    learner.adam, before = SignSGD(learner.weights, 1), learner.weights
    assert reason_given(caplog, learner, arena) == "its adam is your own."
    assert (learner.weights - before).abs().max() == pytest.approx(1)


def test_so_does_a_patched_loss(caplog, monkeypatch):
    monkeypatch.setattr(losses, "td_loss", wraps(losses.td_loss)(lambda q, target: 0 * q))
    learner, arena = build("vdn")
    before = learner.weights
    assert reason_given(caplog, learner, arena) == "losses.td_loss is your own."
    assert learner.weights.equal(before)


def test_so_does_a_patched_mixer(caplog, monkeypatch):
    monkeypatch.setattr(QMixer, "mix", lambda self, q, hyper_outputs: 0 * q.sum(-1))
    learner, arena = build("qmix", mixer_skip=False)
    before = learner.weights
    assert reason_given(caplog, learner, arena) == "its mixer.module is your own."
    assert learner.weights.equal(before)


@pytest.mark.parametrize("kind", [TeamNetwork, Sequences, QLearning])
def test_so_does_a_patched_method(caplog, monkeypatch, kind):
    name = {TeamNetwork: "__call__", Sequences: "td_inputs", QLearning: "_add_targets"}[kind]
    calls, original = [], getattr(kind, name)
    monkeypatch.setattr(
        kind, name, lambda *given, **named: calls.append(1) or original(*given, **named)
    )
    assert reason_given(caplog, *build("vdn")) == f"a method of {kind.__name__} is your own."
    assert calls


def test_the_policys_own_design_counts_and_not_the_recipes(caplog):
    spec = replace(MIXED, layout=numbered([("own", (3,)), ("others", (4, 4))]))
    arena, policy = Chaos(spec), IPPO(encoder="mean").new_policy(spec, 0)
    learner = IPPO(worlds=8).build(arena, policy)
    assert reason_given(caplog, learner, arena) == "it has encoder=mean."


def test_so_does_an_edited_definition(caplog, monkeypatch):
    monkeypatch.setattr(stock, "digest", lambda: "that of other code")
    assert "has been edited" in reason_given(caplog, *build("qmix"))


@pytest.mark.parametrize(("name", "scenario"), [("maddpg", "tag"), ("mappo", "foraging")])
def test_a_real_task_gives_the_same_weights_too(trial, monkeypatch, name, scenario):
    """Its rollouts are compiled, and MADDPG's critic sees the other team."""
    monkeypatch.undo()
    options = {"worlds": 16, "lr": 1e-3, "actions": "continuous"}
    fused = trial(scenario, name, **options).train(1).learner.state_dict()
    monkeypatch.setattr(stock, "digest", lambda: "that of other code")
    plain = trial(scenario, name, **options).train(1).learner.state_dict()
    assert_close(numbers(fused), numbers(plain), atol=3e-5, rtol=1e-4)
