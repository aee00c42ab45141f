"""State machines: how they step, their files, and the learners of the e-puck missions."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from swarm import Controller, Noise, UsageError, episode_seeds, generator
from swarm.agents import load_policy
from swarm.agents.networks.machine import random_machines
from swarm.backend.accelerate import plain_torch
from swarm.epuck import automode
from swarm.experiments import evaluate, resume, train
from swarm.learners import Chocolate, EvoStick
from swarm.learners.epuck.chocolate import drawn_around
from swarm.learners.epuck.evostick import GAIN
from swarm.rollout.match import Match
from swarm.scenarios import make
from swarm.scenarios.catalog import Task
from swarm.scenarios.missions import xor

A = xor.A
GREY, BLACK = ([0.0] * 16 + [level] * 3 + [0.0] * 5 for level in (0.5, 0.0))


def played(line, observations, robots=1):
    """Each step's wheels and the state after it, `[step, robot, ...]`."""
    Path("m.fsm").write_text(line)
    policy, memory, wheels, states = load_policy("m.fsm"), None, [], []
    for step, observation in enumerate(observations):
        commands, memory = policy.predict([observation] * robots, memory, step=step)
        wheels.append(commands)
        states.append(memory[:, 0])
    return np.array(wheels), np.array(states)


def test_the_floors_vote_needs_eleven_readings_and_no_exit_is_tried_in_a_first_step():
    on_black, at_once = "--n0 1 --n0x0 0 --c0x0 0 --p0x0 1", "--n1 1 --n1x0 0 --c1x0 5 --p1x0 1"
    line = f"--nstates 2 --s0 1 {on_black} --s1 1 {at_once}"
    assert played(line, [GREY] + [BLACK] * 8)[1][:, 0].tolist() == [0, 0, 0, 0, 1, 1, 0, 0, 1]


def test_exits_are_tried_in_random_order_and_a_target_counts_the_other_states():
    exits = "--n1 2 --n1x0 0 --c1x0 5 --p1x0 1 --n1x1 1 --c1x1 5 --p1x1 0.5"
    line = f"--nstates 3 --s0 1 --n0 1 --n0x0 0 --c0x0 5 --p0x0 1 --s1 1 {exits} --s2 1"
    states = played(line, [GREY] * 4, robots=4000)[1]
    assert (states[2] == 1).all() and (states[3] != 1).all()
    assert (states[3] == 2).mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(("condition", "heard"), [(3, 2), (3, 4), (4, 4)])
def test_the_count_of_neighbours_fires_by_a_sigmoid(condition, heard):
    line = f"--nstates 2 --s0 1 --n0 1 --n0x0 0 --c0x0 {condition} --p0x0 3 --w0x0 1.5 --s1 1"
    seen = [*GREY[:19], np.tanh(heard / 2), 0, 0, 0, 0]
    chance = 1 / (1 + np.exp(1.5 * (3 - heard)))
    found = played(line, [seen] * 2, robots=4000)[1][1].mean()
    assert found == pytest.approx(chance if condition == 3 else 1 - chance, abs=0.02)


def test_an_explorer_drives_once_more_and_then_spins_away():
    on_the_left = [0.5, *GREY[1:]]
    wheels = played("--nstates 1 --s0 0 --rwm0 4", [on_the_left] + [GREY] * 4, robots=4000)[0]
    spins = (wheels == (1, -1)).all(-1)
    assert (spins | (wheels == (1, 1)).all(-1)).all()
    assert spins.mean(1) == pytest.approx([0, 1, 0.5, 0.25, 0], abs=0.03)


def count_down(readings, memory, command, random):
    memory[0] += 1
    command[0], command[1] = random[0], random[1] / memory[0]


def test_a_controller_has_its_own_memory_and_random_numbers():
    policy, view = (
        Controller("robots", count_down, 1, randoms=2),
        make("trap", 500).views()["robots"],
    )
    first, memory = policy.act(view, None, Noise(view.seed, view.step))
    later = view.but(step=view.step + 1)
    second, _ = policy.act(later, memory, Noise(later.seed, later.step))
    assert len(torch.cat([first, second]).unique()) > 3990
    assert_close(second.mean((0, 1)), torch.tensor([0.5, 0.25]), atol=0.03, rtol=0)


def test_a_file_a_population_and_a_controller_play_alike():
    Path("b.fsm").write_text(xor.B)
    match, seeds = Match(Task("epuck_xor", {"horizon": 150}), "robots", {}), episode_seeds(2, 0)
    policy = load_policy("b.fsm").for_team(match.env.teams["robots"])
    expected = match.play(match.env.scenario.policies("robots")["b"], seeds).returns
    both = policy.with_weights(torch.stack([random_machines(1, generator(0))[0], policy.weights]))
    found = match.play(both, seeds.repeat(2)).returns
    assert found[2:].equal(expected) and not found[:2].equal(expected)
    with plain_torch():
        assert match.play(both, seeds.repeat(2)).returns.equal(found)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.fsm", f" {A}"),
        ("m.FSM", f"\ufeff{A}  \r\n\r\n"),
        ("m.fsm", f"# found by irace\n1234\t{A}\n"),
        ("m.fsm", f"automode_main -c xor.argos --fsm-config {A}"),
        ("m.fsm", A.replace(" --s1", " \\\n  --s1")),
        ("m.fsm:2", f"{xor.B}\n {A}\n"),
    ],
)
def test_a_machine_is_read_as_people_save_it(name, text):
    Path(name.partition(":")[0]).write_bytes(text.encode())
    assert load_policy(name).weights.tolist() == pytest.approx(automode.parse(A))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (A.replace("--s1 1", "--s1 9"), "--s1 must be a whole number from 0 to 5, not '9'"),
        (A.replace("--rwm0 10 ", ""), "--rwm0 is missing"),
        (A.replace("--n0x0 0", "--n0x0 1"), "--n0x0 must be a whole number from 0 to 0"),
        (A.replace("0.1", "0,1"), "--p0x0 must be a number from 0 to 1, not '0,1'"),
        (A.replace("0.1", "nan"), "--p0x0 must be"),
        (f"{A} --s2 1", "--s2 has no place"),
        (f"{A} --s1 2", "--s1 is given twice"),
        (A.removesuffix(" 0.001"), "--p1x0 has no value"),
        (A.replace("--s1", "s1"), "'s1' stands where"),
        (f"{A}\n{A}", "holds 2 machines; name one by its line, as in m.fsm:1"),
        ("", "--nstates is missing"),
    ],
)
def test_a_bad_file_is_named_by_its_token(text, cause, swarm):
    Path("m.fsm").write_text(text)
    status, _, error = swarm("eval", "epuck_xor", "--policy", "m.fsm")
    assert status == 2 and cause in error and "m.fsm" in error


def test_a_file_is_a_policy_only_for_epucks(swarm):
    Path("m.fsm").write_text(A)
    flags = (
        "--episodes",
        2,
        "--set",
        "scenario.horizon=200",
        "--set",
        "scenario.robots=30",
        "--json",
    )
    own, named = (swarm("eval", "epuck_xor", "--policy", who, *flags)[1] for who in ("m.fsm", "a"))
    assert json.loads(own) == json.loads(named) and json.loads(own)["objective"] > 0
    assert "does not fit" in swarm("eval", "aggregation", "--policy", "m.fsm")[2]
    assert "needs the e-pucks" in swarm("train", "aggregation", "chocolate")[2]
    assert "only chocolate" in swarm("train", "epuck_xor", "cma-es", "--init", "m.fsm")[2]
    with pytest.raises(UsageError, match="step"):
        load_policy("m.fsm").predict(GREY)


def test_every_machine_that_the_search_draws_can_be_written_and_read():
    machines = random_machines(100, generator(0))
    for numbers in torch.cat([machines, drawn_around(machines, 0.5, generator(1))]).tolist():
        automode.check(numbers)
        line = automode.as_text(numbers)
        assert automode.as_text(automode.parse(line)) == line


@pytest.mark.parametrize(
    ("learner", "options"),
    [("evostick", {"population": 24, "episodes": 1}), ("chocolate", {"population": 24})],
)
def test_it_learns_to_stay_on_a_disc_and_resumes_exactly(learner, options):
    options = {"learner": options, "scenario.horizon": 300, "episodes": 2}
    run = train("epuck_xor", learner, steps="250k", options=options, progress=False)
    walking = evaluate("epuck_xor", "walk", episodes=16, options={"scenario.horizon": 300})
    assert evaluate(run, episodes=16)["objective"] > 1.5 * walking["objective"]
    options["scenario.horizon"] = 20
    whole, cut = (
        train("epuck_xor", learner, steps=n, options=options, progress=False) for n in (6000, 3000)
    )
    resume(cut, steps=6000, progress=False)
    assert load_policy(cut).weights.equal(load_policy(whole).weights)


def test_evostick_has_the_published_network_and_keeps_its_elite():
    recipe, spec = EvoStick(), make("epuck_xor").teams["robots"]
    policy = recipe.new_policy(spec, 0)
    search = recipe.strategy(policy.weights, 0)
    for _ in range(30):
        candidates = search.ask()
        search.tell(candidates.sum(1))
        assert search.ask()[:20].equal(candidates[candidates.sum(1).argsort(descending=True)[:20]])
    published, x = search.mean / GAIN, torch.randn(24, generator=generator(0)) / 20
    assert candidates.shape == (100, 50) and published.max() == pytest.approx(5)
    z = x @ published[:48].view(24, 2) + published[48:] - 2
    shifted = policy.with_weights(search.mean - 2 * GAIN * (torch.arange(50) >= 48))
    assert shifted.predict(x.numpy())[0] == pytest.approx(
        (2 * (4.924273 * z).sigmoid() - 1).numpy(), abs=1e-4
    )


def test_a_race_drops_only_the_machines_that_are_shown_to_be_worse():
    race = Chocolate(population=20).strategy(random_machines(1, generator(0))[0], 0)
    first, rng = race.ask(), generator(1)
    quality = {tuple(each.tolist()): -10.0 * (index >= 16) for index, each in enumerate(first)}
    for _ in range(5):
        assert len(race.ask()) == 20
        luck = 100 * torch.randn((), generator=rng) + torch.randn(20, generator=rng)
        race.tell(torch.tensor([quality[tuple(each.tolist())] for each in race.ask()]) + luck)
    assert 6 < len(race.ask()) <= 16 and not any(quality[tuple(m.tolist())] for m in race.ask())


def test_stress_scores_a_run_in_pseudo_reality(swarm):
    options = {"scenario.horizon": 100, "episodes": 2, "learner.population": 8}
    train("epuck_xor", "chocolate", steps=1, out="run", options=options, progress=False)
    status, out, _ = swarm("stress", "run", "--tests", "pseudo_reality", "--out", "stress")
    assert status == 0 and "objective in" in out and "pseudo-reality" in out
