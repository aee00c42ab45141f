"""The e-puck missions: their objectives, their robot, and their agreement with ARGoS."""

import math
import runpy
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from swarm import Arena, Noise, episode_seeds
from swarm.epuck import automode, machine
from swarm.rollout.match import Match
from swarm.scenarios import make
from swarm.scenarios.catalog import Task
from swarm.scenarios.missions import SCENARIOS

ARGOS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/argos.py"))


def test_every_row_agrees_with_argos():
    rows = list(ARGOS["measured"](episodes=45))
    assert len(rows) == 20 and [row for row in rows if not row.agrees] == []


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_scripted_team_is_the_machine_that_did_better_in_argos(name):
    rows = [row for row in ARGOS["rows"]() if (row["mission"], row["noise"]) == (name, "design")]
    own = {key: automode.parse(line) for key, line in SCENARIOS[name].machines.items()}
    assert own["scripted"] == automode.parse(
        max(rows, key=lambda row: float(row["mean"]))["machine"]
    )
    assert [own["a"], own["b"]] == [automode.parse(row["machine"]) for row in rows[1:]]


def carried(name, *stops, horizon=100):
    """The rewards of robots that stand still, and are put at these places before each step."""
    env, rewards = make(name, robots=len(stops[0]), horizon=horizon), []
    for places in stops:
        env.world = env.world.put("robots", torch.tensor(places))
        step = env.step({"robots": torch.zeros(1, len(places), 2)})
        (reward,) = step.rewards["robots"].unique().tolist()
        rewards.append(reward)
    assert step.metrics["objective"].item() == sum(rewards)
    return rewards


def test_the_objectives():
    west, east, neither = [-0.5, 0.29], [[0.5, 0.0], [0.5, 0.1]], [0.5, 0.31]
    assert carried("epuck_xor", [west, *east], [west, neither, [0.0, 0.0]]) == [2, 1]
    home = [[0.0, -0.7], [0.2, -0.7], [0.0, -0.39]]
    assert carried("epuck_homing", home, home, horizon=2) == [0, 2]
    source, nest = [[0.75, 0.14]], [[0.0, -0.61]]
    assert carried("epuck_foraging", nest, source, source, [[0, -0.59]], nest, nest) == [0] * 4 + [
        1,
        0,
    ]
    assert carried("epuck_shelter", [[0.0, -0.14], [0.1, -0.16], [0.8, 0.0]]) == [1]


def test_the_gate_counts_both_ways_and_its_total_is_never_below_0():
    north, south, beside = [[0.0, 0.01]], [[0.0, -0.01]], [[0.4, 0.01]]
    assert carried("epuck_gate", beside, south, beside, south, north) == [0, 1, 0, 1, -1]
    assert carried("epuck_gate", [[0.4, -0.01]], north, north, horizon=3) == [0, -1, 1]


def test_homing_starts_in_the_north_of_the_disc():
    places = make("epuck_homing", 50).world.position("robots")
    assert places[..., 1].min() >= 0.6 and places.norm(dim=-1).max() <= 1.2


@pytest.mark.parametrize("engine", ["batched", "pymunk"])
def test_a_stopped_robot_is_pushed_at_half_speed_and_contacts_turn_nobody(engine):
    env = make("epuck_xor", 4, engine=engine, robots=2)
    env.world = env.world.put("robots", torch.tensor([[0.0, 0.0], [0.07, 0.002]]))
    for _ in range(5):
        env.step({"robots": torch.tensor([[1.0, 1.0], [0.0, 0.0]]).expand(4, -1, -1)})
    assert (env.world.pose[:, 1, 0].mean() - 0.07) / 0.5 == pytest.approx(0.06, abs=0.005)
    assert env.world.pose[:, 1, 2].abs().max() < 1e-4


@pytest.mark.parametrize(("noise", "wheels"), [("design", 0.05), ("pseudo-reality", 0.15)])
def test_the_noise_of_the_wheels(noise, wheels):
    env = make("epuck_xor", 4000, robots=1, noise=noise)
    env.step({"robots": torch.ones(4000, 1, 2)})
    expected = math.sqrt(2) * wheels * 0.12 / 0.053
    assert env.world.velocity[..., 2].std().item() == pytest.approx(expected, rel=0.05)


def test_proximity_follows_the_measured_response():
    env = make("epuck_xor", 2000, robots=1)
    place = 1.226 - 0.036 - 0.02  # the first ray meets the wall squarely, after 2 cm
    env.world = env.world.put("robots", (place, 0.0), -math.radians(11.25))
    proximity = env.views()["robots"].observation[:, 0, :8]
    assert proximity[:, 0].mean().item() == pytest.approx(0.4637, abs=0.003)
    assert proximity[:, 4].max() <= 0.05 and proximity[:, 4].eq(0).float().mean() > 0.45


@pytest.mark.parametrize(
    ("state", "speed", "in_range", "heard"),
    [
        ("0 --rwm0 10", 0.097, 5.08, 0.69),
        ("4 --att0 5", 0.054, 7.80, 0.64),
        ("5 --rep0 5", 0.055, 3.13, 0.46),
        ("2", 0.043, 18.33, 1.01),
    ],
)
def test_each_behaviour_alone_looks_as_it_does_in_argos(state, speed, in_range, heard):
    """ARGoS's figures are of one episode each."""

    policy = machine.controller("robots", automode.parse(f"--nstates 1 --s0 {state}"))
    steps = Arena(Match(Task("epuck_foraging"), "robots", {}), 0).collect(policy, 1800, 6).steps
    bodies = steps.view.state.unflatten(-1, (20, 7))
    neighbours = (torch.cdist(bodies[..., :2], bodies[..., :2]) < 0.7).sum(-1) - 1
    n = 2 * steps.view.observation[..., 19].atanh()
    found = [bodies[..., 4:6].norm(dim=-1).mean(), neighbours.float().mean(), n.mean()]
    assert_close(torch.stack(found), torch.tensor([speed, in_range, heard]), rtol=0.15, atol=0)


@pytest.mark.parametrize("behaviour", [1, 2, 3, 4, 5])
def test_choosing_a_behaviour_is_running_a_machine_of_that_one_state(behaviour):
    parameter = {4: "--att0 5", 5: "--rep0 5"}.get(behaviour, "")
    policy = machine.controller(
        "robots", automode.parse(f"--nstates 1 --s0 {behaviour} {parameter}")
    )
    choosing, driving = make("epuck_foraging", 2), make("epuck_foraging", 2)
    view = driving.views()["robots"]
    for _ in range(20):
        choosing.step({"robots": torch.full((2, 20), behaviour)})
        wheels, _ = policy.act(view, None, Noise(view.seed, view.step))
        view = driving.step({"robots": wheels}).views["robots"]
    assert_close(choosing.world.pose, driving.world.pose, atol=1e-3, rtol=0)


def test_a_machine_does_about_as_well_on_both_engines():
    def objective(engine):
        task = Task("epuck_xor", {"horizon": 300}, engine)
        match = Match(task, "robots", {})
        return (
            match.play(task.scenario().policies("robots")["a"], episode_seeds(8, 0))
            .returns.mean()
            .item()
        )

    assert objective("pymunk") == pytest.approx(objective("batched"), rel=0.2)
