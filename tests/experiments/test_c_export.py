"""Exported C is compiled, and must act as `predict` does."""

import ctypes
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from swarm import Reading, generator
from swarm.agents import load_policy
from swarm.agents.export import c
from swarm.agents.export.datasheet import Robots
from swarm.agents.files import save_policy
from swarm.epuck import automode
from swarm.experiments import train
from swarm.learners.catalog import LEARNERS
from swarm.scenarios import make
from swarm.scenarios.missions import gate, shelter, xor

STRICT = "-std=c99 -pedantic -Wall -Wextra -Werror -O1 -shared -fPIC"
SEED, STEPS = 2**62 + 5, 60


class Robot:
    """One robot's state in the compiled library."""

    def __init__(self, library, index):
        self.library, self.state = library, (ctypes.c_ulonglong * 1024)()
        library.policy_reset(self.state, index, ctypes.c_ulonglong(SEED))

    def act(self, observation):
        commands, seen = (ctypes.c_float * 16)(), (ctypes.c_float * len(observation))(*observation)
        return self.library.policy_act(self.state, seen, commands), list(commands)


def compiled(file, agents):
    shared = Path(file).absolute().with_suffix(".so")
    subprocess.run(["cc", *STRICT.split(), file, "-lm", "-o", shared], check=True)
    includes = [
        line
        for each in "ch"
        for line in shared.with_suffix(f".{each}").open()
        if "#include" in line
    ]
    assert includes == ["#include <math.h>\n", '#include "policy.h"\n']
    library = ctypes.CDLL(str(shared))
    return [Robot(library, index) for index in range(agents)]


def assert_acts_alike(policy, robots, env):
    """Returns what the C gave as each robot's choice or state."""
    team, memory, numbers = policy.network.spec.name, None, []
    views = env.reset(torch.tensor([SEED]), restart=False)
    for step in range(STEPS):
        observation = views[team].observation[0].numpy()
        action, memory = policy.predict(observation, memory, seed=SEED, step=step)
        choices, commands = zip(
            *(r.act(o) for r, o in zip(robots, observation, strict=True)), strict=True
        )
        views = env.step({team: torch.tensor(action)[None]}).views
        if action.ndim == 1:
            assert list(choices) == action.tolist()
        width = action.shape[1] if action.ndim > 1 else max(policy.network.spec.commands)
        expected = env.world.command[0, : len(robots), :width]
        np.testing.assert_allclose(np.array(commands)[:, :width], expected, atol=2e-4)
        numbers.append(choices)
    return np.array(numbers)


@pytest.mark.parametrize(
    ("scenario", "learner", "options"),
    [
        ("epuck_foraging", "mappo", {}),
        ("epuck_foraging", "qmix", {"dueling": True, "memory": "gru"}),
        ("epuck_foraging", "cma-es", {"hidden": (), "normalise": False}),
        ("pursuit_evasion", "ippo", {"encoder": "mean", "memory": "gru", "ids": True}),
        ("rendezvous", "c51", {"encoder": "mean", "dueling": True}),
        ("speaker_listener", "qr-dqn", {"sharing": "role"}),
        ("speaker_listener", "sac", {}),
        ("trap", "ippo", {"sharing": "none", "distribution": "mixture"}),
    ],
)
def test_a_network(scenario, learner, options, swarm):
    small = {"population": 6} if learner == "cma-es" else {"worlds": 2}
    settings = {"learner": options | small, "episodes": 1, "scenario.horizon": 8}
    run = train(scenario, learner, steps=1, options=settings, progress=False)
    policy = load_policy(run)
    policy = policy.with_weights(0.2 * torch.randn(policy.network.size, generator=generator(0)))
    save_policy(policy, run / "policies")
    assert swarm("export", run, "--format", "c")[0] == 0
    robots = compiled(run / "policy.c", policy.network.spec.agents)
    choices = assert_acts_alike(policy, robots, make(scenario, horizon=100))
    assert policy.network.design.actions == "continuous" or len(np.unique(choices)) > 1


@pytest.mark.parametrize(
    ("mission", "line"),
    [("xor", xor.B), ("shelter", shelter.B), ("gate", gate.B)],
    ids=["xor", "shelter", "gate"],
)
def test_a_state_machine(mission, line, swarm):
    Path("m.fsm").write_text(line)
    assert swarm("export", "m.fsm", "--out", "policy.c")[0] == 0
    states = assert_acts_alike(
        load_policy("m.fsm"), compiled("policy.c", 20), make(f"epuck_{mission}")
    )
    assert len(np.unique(states)) >= 3


def test_the_header_documents_the_inputs_the_period_and_the_units(swarm):
    options = {
        "scenario": {"horizon": 4, "action_repeat": 2},
        "learner.population": 4,
        "episodes": 1,
    }
    run = train("epuck_gate", "evostick", steps=1, options=options, progress=False)
    assert (
        swarm("export", run, "--format", "C", "--out", "gate.c")[1] == "Wrote gate.c and gate.h\n"
    )
    header = Path("gate.h").read_text()
    for words in (
        *("[0 to 7] proximity", "[8 to 15] light", "[16 to 18] floor", "[19 to 23] range and"),
        *(
            "0 is black",
            "period is 0.2 s",
            "[1] the right wheel's speed, as a fraction of 0.12 m/s",
        ),
        "int gate_act(gate_state *state",
    ):
        assert words in header


def test_a_users_names_stay_text():
    env = make("trap")
    sensor = Reading(print, 2, name="*/ #error /* ??/\\")
    robots = Robots((replace(env.stage.bodies[0], kind="a */ b\n#error", sensors=(sensor,)),), 0.1)
    c.export(LEARNERS["ga"]().new_policy(env.teams["robots"], 0), Path("policy.c"), robots)
    assert compiled("policy.c", 1)[0].act([0.0, 0.0]) == (-1, [0] * 16)


def test_chocolates_machine_leaves_as_a_line_for_automode(swarm):
    options = {"scenario.horizon": 4, "learner.population": 8, "episodes": 1}
    run = train("epuck_xor", "chocolate", steps=1, options=options, progress=False)
    assert swarm("export", run, "--format", "fsm")[0] == 0
    assert (run / "policy.fsm").read_text().strip() == automode.as_text(
        load_policy(run).weights.tolist()
    )
    assert "already" in swarm("export", run / "policy.fsm", "--format", "fsm")[2]
    assert "--format c" in swarm("export", run)[2]


@pytest.mark.parametrize(
    ("learner", "options", "cause"),
    [
        ("ga", {"encoder": "attention"}, "encoder=attention"),
        ("ga", {"control": "networked"}, "control=networked"),
        ("ga", {"control": "centralized"}, "control=centralized"),
        ("ga", {"network": "torch.nn:Linear"}, "your own network Linear"),
        ("q-learning", {}, "a table"),
        ("bootstrapped-dqn", {}, "random prior"),
    ],
)
def test_other_networks_are_refused_by_name(learner, options, cause, swarm):
    spec = make("rendezvous", robots=3).teams["agents"]
    save_policy(LEARNERS[learner](**options).new_policy(spec, 0), Path())
    status, _, error = swarm("export", "agents.safetensors", "--format", "c")
    assert status == 2 and cause in error and not Path("policy.h").exists()
