"""Compiled rollouts against the step-by-step loop, which `plain_torch` brings back."""

import logging
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from swarm import Arena, Scripted, episode_seeds, generator
from swarm.agents.networks.design import Design
from swarm.agents.networks.heads import PLAIN, Head
from swarm.agents.networks.team import TeamNetwork
from swarm.agents.normaliser import Normaliser, moments
from swarm.agents.policy import NeuralPolicy
from swarm.backend.accelerate import plain_torch
from swarm.core.batch import stack
from swarm.io import notices
from swarm.learners import losses
from swarm.learners.common import action_transforms, distributions
from swarm.learners.common.actor import Sampler
from swarm.learners.common.exploration import Explorer, boltzmann, epsilon_greedy
from swarm.learners.common.league import Ensemble
from swarm.learners.loops.off_policy import ExploringPolicy
from swarm.rollout import match as match_module
from swarm.rollout.compiled import Rollout
from swarm.rollout.match import Match
from swarm.scenarios.catalog import SCENARIOS, Task, named_policies

close = partial(assert_close, rtol=0, atol=2e-4)


@pytest.fixture
def launches(monkeypatch):
    counted, run = [], Rollout.run
    monkeypatch.setattr(Rollout, "run", lambda *given: counted.append(1) or run(*given))
    return counted


def match_of(name, radio=False, engine=None, **options):
    task = Task(name, options, engine, radio)
    team, *others = (env := task()).teams
    return Match(task, team, {other: named_policies(env, other)["scripted"] for other in others})


def neural(match, team=None, head=PLAIN, seed=0, **design):
    team = team or match.team
    design = Design(**{"hidden": (20, 7), "actions": "continuous"} | design)
    network = TeamNetwork(match.env.teams[team], design, head)
    view = match.env.reset(episode_seeds(16, seed))[team]
    weights = 0.3 * torch.randn(network.size, generator=generator(seed))
    return NeuralPolicy(
        network,
        weights,
        Normaliser(moments(view.observation, view.alive), layout=network.spec.layout),
    )


def tensors(batch):
    parts = (
        batch if isinstance(batch, dict) else {name: getattr(batch, name) for name in vars(batch)}
    )
    kept = {name: part for name, part in parts.items() if part is not None}
    return {
        name: part if isinstance(part, torch.Tensor) else tensors(part)
        for name, part in kept.items()
    }


def on_both_paths(work, launches):
    with plain_torch():
        expected = work()
    assert not launches
    found = work()
    assert launches
    return found, expected


@pytest.mark.parametrize(
    "name", [name for name, kind in SCENARIOS.items() if hasattr(kind, "rules")]
)
@pytest.mark.parametrize("policy", ["scripted", "random"])
def test_whole_scripted_episodes_are_the_same_to_the_bit(name, policy, launches):
    match = match_of(name)
    player = named_policies(match.env, match.team)[policy]
    found, expected = on_both_paths(lambda: match.play(player, episode_seeds(21, 0)), launches)
    assert len(launches) == 1
    assert_close(tensors(found), tensors(expected), rtol=0, atol=0)


DESIGNS = [
    ("predator_prey", {}),
    ("predator_prey", {"actions": "discrete", "activation": "tanh", "hidden": (70,), "ids": True}),
    ("predator_prey", {"hidden": ()}),
    ("predator_prey", {"memory": "gru"}),
    ("predator_prey", {"control": "centralized", "memory": "gru", "hidden": (19,)}),
    ("predator_prey", {"sharing": "none"}),
    ("speaker_listener", {"actions": "discrete"}),
    ("speaker_listener", {"sharing": "role", "memory": "gru"}),
    ("combat", {"control": "centralized"}),
    ("aggregation", {"encoder": "mean"}),
    ("aggregation", {"encoder": "mean", "embedding": 13, "sharing": "none", "memory": "gru"}),
    ("aggregation", {"encoder": "mean", "control": "centralized"}),
    ("aggregation", {"control": "grouped", "group_size": 5, "memory": "gru"}),
    ("aggregation", {"encoder": "mean", "control": "grouped", "sharing": "none"}),
    ("pursuit_evasion", {"encoder": "mean", "ids": True, "actions": "discrete"}),
    ("spread", {"actions": "discrete", "head": Head("values", 3, dueling=True)}),
    ("spread", {"actions": "discrete", "head": Head("categorical", 5, dueling=True, v_max=2.0)}),
    ("spread", {"head": Head("gaussian", 2)}),
    ("spread", {"head": Head("mixture", 3)}),
]


@pytest.mark.parametrize(("name", "design"), DESIGNS, ids=str)
def test_a_population_plays_alike(name, design, launches):
    options = {"combat": {"arena": 2.0}, "aggregation": {"inputs": "neighbours", "hearing": 0.8}}
    match = match_of(name, **options.get(name, {}))
    policy = neural(match, **design)
    population = policy.weights + 0.1 * torch.randn(6, len(policy.weights), generator=generator(1))

    def play():
        arena = Arena(match, 0)
        played = arena.play(policy, population, episode_seeds(5, 0), horizon=8)
        return played.returns, played.behaviours, torch.tensor(arena.steps)

    found, expected = on_both_paths(play, launches)
    close(found, expected)
    assert found[0].std(0).max() > 2e-3  # the candidates differ by far more than the tolerance


def sampler(match, distribution, **design):
    policy, spec = neural(match, **design), match.env.teams[match.team]
    made = distribution(spec, 0.7) if design.get("actions") != "discrete" else distribution()
    log_std = made.initial() + 0.1 * torch.arange(len(made.initial()))
    return Sampler(policy, made, log_std, outputs=[])


def q_explorer(match, probs, **design):
    policy = neural(match, actions="discrete", **design)
    return Explorer(policy.network, policy.outputs, probs)


def off_policy(match, transform, **design):
    return ExploringPolicy(neural(match, **design), transform(match.env.teams[match.team]), 0.4)


EXPLORERS = {
    "categorical": partial(sampler, distribution=distributions.Categorical, actions="discrete"),
    "squashed": partial(sampler, distribution=distributions.SquashedGaussian, memory="gru"),
    "gaussian": partial(sampler, distribution=distributions.Gaussian),
    "epsilon": partial(q_explorer, probs=partial(epsilon_greedy, epsilon=0.5), memory="gru"),
    "boltzmann": partial(q_explorer, probs=partial(boltzmann, temperature=0.5)),
    "white noise": partial(off_policy, transform=action_transforms.Deterministic),
    "lasting noise": partial(
        off_policy, transform=partial(action_transforms.Deterministic, persistence=0.8)
    ),
    "sac": partial(off_policy, transform=action_transforms.TanhGaussian, head=Head("gaussian", 2)),
    "gumbel": partial(off_policy, transform=action_transforms.GumbelSoftmax, actions="discrete"),
}


@pytest.mark.parametrize("name", ["tag", "speaker_listener"])
@pytest.mark.parametrize("explorer", EXPLORERS)
def test_collected_steps_are_alike_across_restarts_and_a_checkpoint(name, explorer, launches):
    match = match_of(name, horizon=7)

    def collect():
        policy, arena, resumed = EXPLORERS[explorer](match), Arena(match, 0), Arena(match, 0)
        first = arena.collect(policy, 4, 18, others=True, stagger=True)
        resumed.load_state_dict(arena.state_dict())
        second = resumed.collect(policy, 5, 18, others=True)
        kept = getattr(policy, "outputs", None) or getattr(policy, "action_probs", [torch.zeros(0)])
        return tensors(first), tensors(second), torch.stack(kept)

    found, expected = on_both_paths(collect, launches)
    close(found, expected)
    assert found[1]["steps"]["truncated"].any()


MELEE = {"defenders": 8, "attackers": 30, "arena": 2.0, "horizon": 30}
RADIOS = [
    ("tag", {}, {"rounds": 2, "activation": "tanh"}),
    ("tag", {}, {"channel": "bits", "memory": "gru", "head": Head("values", 1, dueling=True)}),
    ("speaker_listener", {}, {"channel": "bits", "bits": 3, "sharing": "role", "hidden": ()}),
    ("aggregation", {"radio_range": 0.6, "message_loss": 0.3}, {"memory": "gru", "rounds": 3}),
    ("aggregation", {"robots": 3, "inputs": "neighbours"}, {"encoder": "mean", "channel": "bits"}),
    ("combat", MELEE | {"radio_links": 2}, {"sharing": "none"}),
    ("combat", MELEE, {"channel": "bits", "bits": 2, "ids": True}),
]


@pytest.mark.parametrize(("name", "options", "design"), RADIOS, ids=str)
@pytest.mark.parametrize("relax_bits", [None, partial(losses.dru, sigma=0.7)], ids=["hard", "soft"])
def test_a_team_that_talks_by_radio_plays_alike(name, options, design, relax_bits, launches):
    options = {"horizon": 7} | options

    def collect(radio=True):
        match = match_of(name, radio, **options)
        policy = neural(match, actions="discrete", control="networked", **design)
        policy = replace(policy, network=replace(policy.network, relax_bits=relax_bits))
        explorer = Explorer(policy.network, policy.outputs, partial(boltzmann, temperature=1.0))
        arena, steps = Arena(match, 0), options["horizon"] - 2
        played = [tensors(arena.collect(explorer, n, 5, others=True)) for n in (steps, 4)]
        return played, torch.stack(explorer.action_probs)

    found, expected = on_both_paths(collect, launches)
    close(found, expected)
    assert (collect(radio=False)[1] - found[1]).abs().max() > 2e-3  # the messages matter
    assert name != "combat" or not found[0][0]["steps"]["view"]["alive"].all()


def test_frozen_opponents_are_picked_by_the_seed_alike(launches):
    match = match_of("predator_prey", horizon=5)
    rivals = Ensemble(tuple(neural(match, "prey", seed=seed, memory="gru") for seed in range(3)))
    match.opponents["prey"], policy = rivals, neural(match)
    close(
        *on_both_paths(
            lambda: tensors(Arena(match, 0).collect(policy, 8, 20, others=True)), launches
        )
    )


class Recorder:
    def __init__(self):
        self.seen = []

    def see(self, transition, running):
        self.seen.append((transition, running))


def test_an_observer_sees_the_same_steps_however_the_launches_are_cut(launches, monkeypatch):
    monkeypatch.setattr(match_module, "RECORDED_IN_A_LAUNCH", 10_000)
    match = match_of("predator_prey")

    def watch():
        match.play(
            named_policies(match.env, match.team)["scripted"],
            episode_seeds(5, 0),
            observer := Recorder(),
        )
        steps, running = stack(observer.seen)
        return tensors(steps[running]), running

    found, expected = on_both_paths(watch, launches)
    assert len(launches) > 2 and not found[1].all()
    assert_close(found, expected, rtol=0, atol=0)


def test_the_two_paths_can_take_turns_within_an_episode():
    match = match_of("spread")
    policy = named_policies(match.env, "agents")["scripted"]
    arenas = [Arena(match, 0) for _ in "ab"]
    slow = Scripted(
        lambda world: policy.act(replace(match.env.views()["agents"], world=world), None, None)[0]
    )
    for player in (policy, slow, policy):
        mixed, compiled = arenas[0].collect(player, 3, 4), arenas[1].collect(policy, 3, 4)
        assert_close(tensors(mixed), tensors(compiled), rtol=0, atol=0)


class Shy(NeuralPolicy):
    def outputs(self, view, memory):
        return 0 * super().outputs(view, memory)[0], None


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("switch_riddle", {}, "SwitchRiddle is written as tensor code"),
        ("predator_prey", {"engine": "pymunk"}, "the pymunk engine"),
        ("rendezvous", {"radio": True}, "Rendezvous.neighbours is tensor code"),
        ("aggregation", {"radio": True, "robots": 65}, "a radio, and a team of over 64 agents"),
        ("gym:CartPole-v1", {}, "an outside environment"),
        ("spread", {}, "a Shy, is Python or tensor code"),
    ],
)
def test_the_slow_path_says_why_in_one_line(name, settings, cause, caplog):
    match = match_of(name, **settings)
    policy = Shy(**vars(neural(match, actions="discrete")))
    with caplog.at_level(logging.INFO, "swarm"), notices.afresh():
        for _ in range(2):
            match.play(policy, episode_seeds(2, 0), horizon=2)
    (line,) = (line for line in caplog.messages if "step by step" in line)
    assert cause in line
