"""Tiny tasks, each of which shows one property of every learner that claims it."""

from dataclasses import dataclass, replace

import pytest
import torch

from swarm import Body, Outcome, Scenario, Stage
from swarm.bodies import Controls
from swarm.learners.madrl import LEARNERS
from swarm.learners.madrl.critics import situation
from swarm.learners.madrl.off_policy import OffPolicy, OffPolicyRecipe
from swarm.learners.madrl.on_policy import OnPolicy, OnPolicyRecipe
from swarm.learners.madrl.q_learning import QLearning
from swarm.learners.madrl.replay import ReplayRecipe

SIGN = Controls(1, ((-1.0,), (1.0,)))
WIDER = Controls(2, ((-1.0, 0.0), (1.0, 0.0), (0.0, 1.0)))
ONE_OF_EACH_LOOP = ["idqn", "ippo", "iddpg"]


def small(name, **options):
    """Options under which a learner takes few steps and little time."""
    recipe = LEARNERS[name]
    chosen = {"hidden": (16,), "worlds": 32, "window": 4, "gamma": 0.8, "rate": 0.01}
    if issubclass(recipe, ReplayRecipe):
        chosen |= {"updates": 2, "batch": 32, "explore": 2000, "replay": 4000, "polyak": 0.5}
    if issubclass(recipe, OnPolicyRecipe):
        chosen |= {"epochs": 1, "minibatches": 2}
    if issubclass(recipe, OnPolicyRecipe | OffPolicyRecipe):
        chosen |= {"critic": (16,)}
    return chosen | options


@dataclass(frozen=True)
class Probe(Scenario):
    """Two agents who observe the same noise, and are paid 1 a step."""

    horizon: int = 2
    ends: bool = True  # at the horizon, which is otherwise a time limit

    def stage(self):
        return Stage((Body("agent", team="team", custom_controls=SIGN),) * 2)

    def spawn(self, world):
        return world.put("team", world.position("team"))

    def observe(self, world):
        return {"team": world.noise.normal("sight", 1, 1).expand(-1, 2, -1)}

    def state(self, world):
        return world.pose[:, 0, :1]

    def reward(self, before, signs):
        return torch.ones_like(signs)

    def resolve(self, before, after):
        over = (after.step >= self.horizon) & self.ends
        return Outcome(after, {"team": self.reward(before, after.command[..., 0].sign())}, over)


class Recall(Probe):
    """A sign is shown at the first step, and repeating it at the second pays 1."""

    def cue(self, world):
        return (world.seed % 2 * 2.0 - 1)[:, None].expand(-1, 2)

    def observe(self, world):
        return {"team": (self.cue(world) * (world.step == 0)[:, None])[..., None]}

    def reward(self, before, signs):
        return signs * self.cue(before) * (before.step == 1)[:, None]


class Opposites(Probe):
    """The first agent is paid for -1 and the second for 1, and nothing tells them apart."""

    def reward(self, before, signs):
        return signs * torch.tensor([-1, 1]) / 2


@dataclass(frozen=True)
class Mixed(Probe):
    """Two roles, a choice that is never legal, and a first agent that dies, leaving `junk`."""

    horizon: int = 3
    junk: float = 0.0

    def stage(self):
        bodies = [("small", SIGN), ("small", SIGN), ("wide", WIDER)]
        return Stage(tuple(Body(kind, team="team", custom_controls=c) for kind, c in bodies))

    def observe(self, world):
        return {"team": world.noise.normal("sight", 3, 2).where(world.active[..., None], self.junk)}

    def legal(self, world, team):
        return torch.tensor([True, True, False]).expand(len(world.seed), 3, 3)

    def resolve(self, before, after):
        assert after.command[:, 2, 0].all(), "an illegal choice"
        reward = (after.command[..., 0] * self.observe(before)["team"][..., 0]).sign()
        dies = (after.seed % 2 == 0)[:, None] & torch.tensor([True, False, False])
        return Outcome(after.remove("team", dies), {"team": reward.where(before.active, self.junk)})


def first_value(run):
    """What the learner expects from an episode's start."""
    learner, view = run.learner, run.first_view(worlds=50)
    if isinstance(learner, OnPolicy):
        view = replace(view, state=view.state[:, : int(run.recipe.central_critic)])
        return learner.value(situation(view, None), view).mean().item()
    values, memory = learner.policy.outputs(view, None)
    if isinstance(learner, OffPolicy):
        view, action = replace(view, state=view.state[:, :0]), values.tanh()
        features = learner._features(view, memory, action, action)
        return learner.critic(learner.critic_weights, features, view).mean().item()
    values = values.amax(-1)
    if isinstance(learner, QLearning):
        values = learner.mixer(learner.weights.split(learner.sizes)[1], values, view)
    return values.mean().item()


@pytest.mark.parametrize("ends", [False, True])
def test_a_time_limit_is_not_an_ending(trial, name, ends):
    options = small(name, window=1, worlds=16, gamma=0.5, rate=0.03, rate_halves=300)
    run = trial(Probe(1, ends), name, **options)
    assert first_value(run.train(800)) == pytest.approx(1 if ends else 2, abs=0.2)


@pytest.mark.parametrize("name", ONE_OF_EACH_LOOP)
def test_only_a_recurrent_network_recalls(trial, name):
    assert trial(Recall(), name, **small(name, memory="gru")).train(6000).mean_return() > 0.9
    assert trial(Recall(), name, **small(name)).train(6000).mean_return() < 0.15


@pytest.mark.parametrize("name", ONE_OF_EACH_LOOP)
def test_only_separate_weights_or_ids_let_like_agents_differ(trial, name):
    def reached(**options):
        return trial(Opposites(), name, **small(name, **options)).train(5000).mean_return()

    assert min(reached(sharing="none"), reached(ids=True), reached(control="centralized")) > 0.9
    assert reached(sharing="team") == pytest.approx(0, abs=1e-6)


def test_a_mixed_team_with_deaths_and_masks_learns(trial, name):
    run = trial(Mixed(), name, **small(name, sharing="role", gamma=0.3))
    assert run.mean_return() < 2 < 0.85 * 8 / 3 < run.train(6000).mean_return()  # 8/3 is the best


@pytest.mark.parametrize("memory", ["none", "gru"])
def test_junk_in_dead_slots_changes_no_update(trial, name, memory):
    runs = [trial(Mixed(junk=junk), name, **small(name, memory=memory)) for junk in (0, torch.nan)]
    start = runs[0].learner.policy.weights
    clean, soiled = (run.train(300).learner.policy.weights for run in runs)
    assert torch.equal(clean, soiled) and not torch.equal(clean, start)


def test_an_illegal_choice_enters_no_target(trial, name):
    def tempted(policy):
        weights = policy.weights.clone()
        weights[2 - policy.network.layers.shapes[-1][1]] = 1000  # the bias of choice 2
        return policy.with_weights(weights)

    options = small(name, actions="discrete")
    options |= {"restraint": 0} if issubclass(LEARNERS[name], OffPolicyRecipe) else {}
    plain, baited = trial(Mixed(), name, **options), trial(Mixed(), name, start=tempted, **options)
    assert plain.train(300).report == baited.train(300).report


@dataclass(frozen=True)
class Drifting(Probe):
    """The choice that pays depends on `paying`, as it would on a teammate who is learning."""

    horizon: int = 1
    paying: int = -1

    def reward(self, before, signs):
        return signs * self.paying


@pytest.mark.parametrize("name", ["idqn", "iddpg"])
@pytest.mark.parametrize(("fingerprints", "adapts"), [(True, True), (False, False)])
def test_fingerprints_keep_old_experience_from_misleading(trial, name, fingerprints, adapts):
    options = small(name, fingerprints=fingerprints, replay=20_000, explore=12_000)
    run = trial(Drifting(), name, **options).train(8000)
    run.arena._env.scenario = run.scenario = Drifting(paying=1)
    assert (run.train(12_000).mean_return() > 0.5) == adapts
