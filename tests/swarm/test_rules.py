"""Scenarios that are written for one world: what they can say, and what a mistake gets."""

import logging
import math
import random
import runpy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from swarm import (
    Body,
    Controller,
    Controls,
    Noise,
    Reading,
    Rules,
    Script,
    Stage,
    UsageError,
    episode_seeds,
    option,
)
from swarm.backend import linking
from swarm.backend.accelerate import plain_torch
from swarm.experiments import check_scenario
from swarm.io import notices
from swarm.rollout.match import Match
from swarm.rules.simulation import FusedSimulation, simulate
from swarm.scenarios import make
from swarm.scenarios.catalog import Task, named_policies
from swarm.simulation.simulation import Simulation

RECORDER = runpy.run_path(str(Path(__file__).parents[1] / "scenarios/record_trajectories.py"))
STRIDE = 0.25


def position(world, walkers, readings):
    for walker, reading in zip(walkers, readings, strict=True):
        reading[0] = walker.x


@dataclass(frozen=True)
class Walk(Rules):
    """Walkers on a line are paid for their place, until one passes the end."""

    horizon: int = 6
    walkers: int = option(2, "")
    end: float = option(1.0, "")
    pay: str = option("place", "")

    metrics = ("furthest", "strides")

    @property
    def extras(self):
        return {"visits": self.walkers}

    def stage(self):
        controls, sensors = Controls(1, ((0.0,), (1.0,))), (Reading(position, 1),)
        walker = Body("walker", team="line", custom_controls=controls, sensors=sensors)
        return Stage((walker,) * self.walkers)

    def start(self, world):
        for walker in world.bodies("line"):
            world.put(walker, 0.0, world.uniform("lane", walker.index))

    def dynamics(self, world):
        for walker in world.bodies("line"):
            walker.x += STRIDE * world.command(walker)[0]

    def rules(self, world):
        furthest = 0
        for index, walker in enumerate(world.bodies("line")):
            walker.reward = walker.x if self.pay == "place" else 1
            furthest = max(furthest, walker.x)
            world.metrics["strides"] += abs(world.command(walker)[0])
            world.extras["visits"][index] += 1
        world.metrics["furthest"] = furthest
        if furthest >= self.end:
            world.end()


def forwards(world, walkers, commands):
    commands[0, 0] = 1


def every_other_step(readings, memory, command):
    memory[0] = 1 - memory[0]
    command[0] = memory[0]


def play(scenario, policy):
    return Match(lambda: simulate(scenario), "line", {}).play(policy, episode_seeds(3, 0))


def one_step(scenario):
    return simulate(scenario).step({"line": torch.ones(1, 2, 1)})


def test_a_metric_is_summed_over_an_episode_or_read_at_its_end():
    played = play(Walk(), Script("line", forwards))
    assert played.steps.tolist() == [4] * 3
    assert played.returns.tolist() == [[2.5, 0]] * 3
    assert played.metrics["furthest"].tolist() == [1] * 3
    assert played.metrics["strides"].tolist() == [4] * 3


def test_an_episode_starts_again_in_place_with_its_sums_at_zero():
    env = simulate(Walk(end=0.5), worlds=2)
    actions = {"line": torch.tensor([[1, 1], [0, 0]])}
    env.step(actions)
    step = env.step(actions)
    assert step.terminated.tolist() == [True, False]
    assert step.metrics["strides"].tolist() == [4, 0]
    assert step.reached["line"].observation[:, 0, 0].tolist() == [0.5, 0]
    assert step.reached["line"].world.extras["visits"].tolist() == [[2, 2], [2, 2]]
    assert step.views["line"].observation[:, 0, 0].tolist() == [0, 0]
    assert env.world.extras["visits"].tolist() == [[0, 0], [2, 2]]
    assert env.step(actions).metrics["strides"].tolist() == [2, 0]


def test_a_controller_has_a_memory_of_its_own_on_both_paths():
    controller = Controller("line", every_other_step, memory=1)
    with plain_torch():
        step_by_step = play(Walk(), controller)
    for played in (play(Walk(), controller), step_by_step):
        assert played.metrics["furthest"].tolist() == [0.75] * 3


class Hopping(Walk):
    def stage(self):
        controls = Controls(size=0, motions=((0.0,), (0.5,), (1.0,)))
        return Stage((replace(super().stage().bodies[0], custom_controls=controls),) * 2)


def test_a_team_with_only_choices_picks_at_random_alike_on_both_paths():
    policy = named_policies(simulate(Hopping()), "line")["random"]
    with plain_torch():
        step_by_step = play(Hopping(), policy)
    assert play(Hopping(), policy).returns.equal(step_by_step.returns)
    assert len(step_by_step.returns.unique()) > 2


def test_changing_an_option_compiles_nothing():
    def use(env):
        views = env.reset()
        scripts = {team: named_policies(env, team)["scripted"] for team in views}
        env.step({team: scripts[team].act(view, None, None)[0] for team, view in views.items()})

    one_step(Walk())
    use(make("predator_prey", obstacles=1))
    use(make("foraging"))
    compiled = linking._compiled.cache_info().misses
    simulate(Walk(walkers=5, end=3.5, pay="flat")).step({"line": torch.ones(1, 5, 1)})
    use(make("predator_prey", predators=70, prey=2, arena=9.0, prey_speed=1.5, reward="sparse"))
    use(make("foraging", robots=7, food=2, heavy=1, poison=3, arena=3.0, respawn=True))
    assert linking._compiled.cache_info().misses == compiled


@pytest.mark.parametrize(("name", "options"), RECORDER["TASKS"], ids=str)
def test_one_launch_gives_what_the_methods_give_one_by_one(name, options):
    scenario = Task(name, options | {"horizon": 3}).scenario()
    fused, plain = simulate(scenario, worlds=19), Simulation(scenario, worlds=19)
    assert isinstance(fused, FusedSimulation)
    for time in range(7):
        decided = RECORDER["decisions"](plain, plain.views())
        actions = {team: decided[team]["scripted" if time % 2 else "random"] for team in decided}
        ours, theirs = (RECORDER["results"](env, env.step(actions)) for env in (fused, plain))
        tolerance = 1e-4 * ("sensor_noise" in options)  # torch draws that noise on the other path
        assert_close(ours, theirs, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("name", "options"), RECORDER["TASKS"], ids=str)
def test_python_runs_the_same_rules_uncompiled(name, options, monkeypatch):
    def results():
        env = make(name, 2, **options | {"horizon": 2})
        for _ in range(2):
            decided = RECORDER["decisions"](env, env.views())
            step = env.step({team: decided[team]["scripted"] for team in decided})
        return decided, RECORDER["results"](env, step)

    compiled = results()
    monkeypatch.setenv("SWARM_COMPILE", "0")
    assert_close(results(), compiled, rtol=1e-3, atol=1e-3)


class Talkative(Walk):
    def rules(self, world):
        super().rules(world)
        print(f"step {world.step}: {world.body('line').x:.2f}")


def test_rules_that_print_run_in_python_and_say_so_once(capsys, caplog):
    with caplog.at_level(logging.INFO, "swarm"), notices.afresh():
        played = play(Talkative(), Script("line", forwards))
        one_step(Talkative())
    assert played.returns.tolist() == [[2.5, 0]] * 3
    assert capsys.readouterr().out.splitlines()[:4] == ["step 1: 0.25"] * 3 + ["step 2: 0.50"]
    (notice,) = (line for line in caplog.messages if "uncompiled" in line)
    assert "Talkative.rules calls print" in notice


class Raising(Walk):
    def rules(self, world):
        raise KeyError("the user's own")


def test_an_exception_in_uncompiled_rules_reaches_the_caller(monkeypatch):
    monkeypatch.setenv("SWARM_COMPILE", "0")
    with pytest.raises(KeyError, match="the user's own"):
        one_step(Raising())


def helper(walker):
    return math.sqrt(walker)  # here: `sqrt` cannot take (body)


def misspelt_field(self, world):
    world.body("line").rewrad = 1  # here: did you mean 'reward'?


def misspelt_team(self, world):
    world.pay("lime", 1)  # here: did you mean 'line'?


def undeclared_metric(self, world):
    world.metrics["speed"] = 1  # here: a scenario declares them in `metrics`


def misspelt_option(self, world):
    world.pay("line", self.ned)  # here: has no attribute 'ned'


def changed_option(self, world):
    self.end = 2  # here: keep what does in world.extras


def global_generator(self, world):
    world.pay("line", random.random())  # here: cannot call random


def numpy_call(self, world):
    world.pay("line", np.linalg.norm((1, world.step)))  # here: cannot call norm


def comprehension(self, world):
    return [walker.x for walker in world.bodies("line")]  # here: a list; use a loop


def in_a_helper(self, world):
    world.pay("line", helper(world.body("line")))


def two_types(self, world):
    best = 0
    for walker in world.bodies("line"):
        best = walker
    world.pay("line", best.x)  # somewhere: is int in one place and body in another


def past_the_end(self, world):
    world.extras["visits"][world.step + 1] = 1  # here: the index is 2, but the length 2


def constant_past_the_end(self, world):
    world.pay("line", world.extras["visits"][3])  # here: the index is 3, but the length 2


def failed_assertion(self, world):
    assert world.step < 1  # here: the assertion failed


@pytest.mark.parametrize(
    "rules",
    [
        *(misspelt_field, misspelt_team, undeclared_metric, misspelt_option, changed_option),
        *(global_generator, numpy_call, comprehension, in_a_helper, two_types, past_the_end),
        *(constant_past_the_end, failed_assertion),
    ],
)
def test_a_mistake_is_named_with_its_line(rules):
    lines = Path(__file__).read_text().splitlines()
    first = (helper if rules is in_a_helper else rules).__code__.co_firstlineno
    marked = (
        n for n in range(first, len(lines)) if " # here:" in lines[n] or " # somewhere:" in lines[n]
    )
    index = next(marked)
    with pytest.raises(UsageError) as caught:
        one_step(type("Faulty", (Walk,), {"rules": rules})())
    place, _, cause = str(caught.value).rpartition("`: ")
    assert place.startswith(
        f"test_rules.py:{index + 1}," if " # here:" in lines[index] else "test_rules.py:"
    )
    assert lines[index].partition("here: ")[2] in cause
    assert "numba" not in cause and "\n" not in cause


def meddle(world, walkers, readings):
    walkers[0].x += 1


class Meddling(Walk):
    def stage(self):
        walker = replace(super().stage().bodies[0], sensors=(Reading(meddle, 1),))
        return Stage((walker,) * 2)


class Unpacking(Walk):
    def rules(self, world):
        if world.step > 1000:
            first = 1
        world.pay("line", first)


def test_the_check_finds_what_compiled_code_would_pass_over():
    check_scenario(Walk())
    with pytest.raises(UsageError, match=r"Meddling\.sensors changes the world"):
        check_scenario(Meddling())
    with pytest.raises(
        UsageError, match=r"Unpacking, run as Python, failed at test_rules\.py.*first"
    ):
        check_scenario(Unpacking())


class Pairing(Walk):
    def rules(self, world):
        pair = world.body("line"), world.step
        pair[0].reward = pair[1]


def test_a_tuple_may_hold_unlike_things():
    assert one_step(Pairing()).rewards["line"].tolist() == [[1, 0]]


class Doubled(Walk):
    def resolve(self, before, after):
        outcome = super().resolve(before, after)
        return replace(outcome, rewards={"line": 2 * outcome.rewards["line"]})


def test_a_batched_method_may_still_be_replaced_by_tensor_code():
    assert play(Doubled(), Script("line", forwards)).returns.tolist() == [[5, 0]] * 3


class Gusty(Walk):
    def rules(self, world):
        for walker in world.bodies("line"):
            walker.reward = world.normal("gust", walker.index)


def test_one_worlds_random_numbers_are_the_batchs():
    env = simulate(Gusty(walkers=500), worlds=200)
    step = env.step({"line": torch.zeros(200, 500, 1)})
    expected = Noise(env.world.seed, env.world.step).normal("gust", 500)
    assert_close(step.rewards["line"], expected, rtol=0, atol=1e-5)
    assert expected.abs().max() > 4
