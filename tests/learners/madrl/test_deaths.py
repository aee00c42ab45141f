"""The rewards that a learner trains on are those that are scored, whoever dies."""

from dataclasses import dataclass

import pytest
import torch

from swarm import Body, Outcome, Scenario, Stage
from swarm.core.noise import episode_seeds
from swarm.core.policy import Random
from swarm.learners.common.batches import Sequences
from swarm.learners.common.preprocessing import Preprocessor
from swarm.scenarios.catalog import SCENARIOS
from swarm.scenarios.robots.combat import VICTORY, Combat
from swarm.simulation.bodies import Controls

MELEE = Combat(defenders=8, attackers=30, arena=2)  # where random defenders are shot down
SIGN = Controls(1, ((-1.0,), (1.0,)))


@pytest.mark.parametrize("team", [False, True], ids=["each agent's", "the team's"])
@pytest.mark.parametrize("scenario", [*SCENARIOS, pytest.param(MELEE, id="melee")])
def test_the_rewards_of_an_episode_add_up_to_its_return(trial, scenario, team):
    if isinstance(scenario, str) and SCENARIOS[scenario].horizon > 150:
        scenario = SCENARIOS[scenario](horizon=150)
    run = trial(scenario, "ippo", gamma=1)
    arena, policy, worlds = run.arena, run.learner.policy, 16
    horizon, seeds = run.scenario.horizon, episode_seeds(worlds, arena.seed, "collect", 0)
    scored = arena.match.play(Random(arena.spec), seeds).returns
    sequences = Sequences.of(arena.collect(Random(arena.spec), horizon, worlds), policy, False)
    reward, _, _ = Preprocessor(run.recipe, arena, 0)(sequences, policy).td_inputs(1, team)
    view = sequences.steps.view
    trained = view.alive & (view.seed == seeds)[..., None]
    if team:
        trained, scored = trained.any(-1, keepdim=True), scored.mean(-1, keepdim=True)
    torch.testing.assert_close((reward * trained).sum(0), scored, atol=1e-3, rtol=1e-4)
    paid_to_the_dead = (sequences.steps.reward * ~view.alive).abs().max().item()
    assert scenario is not MELEE or paid_to_the_dead == VICTORY


@dataclass(frozen=True)
class Desertion(Scenario):
    """At the first step an agent may die, which costs it 1. At the last, a defeat costs 4."""

    horizon: int = 3
    costs_the_dead: bool = True

    def stage(self):
        return Stage((Body("agent", team="team", custom_controls=SIGN),) * 2)

    def spawn(self, world):
        return world.put("team", world.position("team"))

    def observe(self, world):
        return {"team": torch.eye(4)[world.step.clamp_max(3)][:, None].expand(-1, 2, -1)}

    def resolve(self, before, after):
        dies = (after.command[..., 0] > 0) & (before.step == 0)[:, None]
        over = after.step == self.horizon
        defeated = over[:, None] & (before.active | self.costs_the_dead)
        return Outcome(after.remove("team", dies), {"team": -1.0 * dies - 4 * defeated}, over)


@pytest.mark.parametrize("costs_the_dead", [True, False])
@pytest.mark.parametrize("name", ["idqn", "vdn", "c51", "ippo", "iddpg", "rial", "q-learning"])
def test_dying_escapes_only_a_defeat_that_spares_the_dead(trial, name, costs_the_dead):
    """A rollout of one step never holds both the death and the defeat."""
    options = {"worlds": 64, "rollout_length": 1}
    options |= {} if name == "q-learning" else {"hidden": (16, 16), "lr": 0.01}
    options |= {} if name in ("q-learning", "ippo") else {"updates": 2, "exploration_steps": 8000}
    run = trial(Desertion(costs_the_dead=costs_the_dead), name, **options).train(12_000)
    assert run.mean_return() == (-4 if costs_the_dead else -1)


@pytest.mark.parametrize(("costs_the_dead", "best"), [(True, -4), (False, -1)])
def test_reinforce_counts_what_the_dead_are_paid(trial, costs_the_dead, best):
    run = trial(Desertion(costs_the_dead=costs_the_dead), "reinforce", hidden=(16,))
    assert run.train(4000).mean_return() == best
