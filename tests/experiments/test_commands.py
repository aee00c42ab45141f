import json
import subprocess
import sys
from pathlib import Path

import pytest

from swarm.experiments import evaluate, train


def test_help_does_not_load_torch():
    code = (
        "import sys; from swarm.experiments.cli import main; main(['--help']); print(*sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "resume" in output
    assert "torch" not in output.split()


def test_list(swarm):
    listed = json.loads(swarm("list", "--json")[1])
    assert {"predator_prey", "aggregation"} <= {entry["name"] for entry in listed["scenarios"]}
    assert {"idqn", "openai-es", "cma-es"} <= {entry["name"] for entry in listed["learners"]}
    assert "scenario.obstacles" in swarm("list", "Predator-Prey")[1]
    for entry in listed["scenarios"] + listed["learners"]:
        options = json.loads(swarm("list", entry["name"], "--json")[1])["options"]
        assert entry["about"]
        assert all(option["about"] for option in options)


def test_train_ends_with_the_command_to_watch(swarm):
    status, output, _ = swarm("train", "predator_prey", "cma_es", "--steps", "1", "--out", "a b")
    assert status == 0
    assert output.endswith("swarm watch 'a b'\n")
    assert json.loads(swarm("eval", "a b", "--episodes", 5, "--json")[1])["episodes"] == 5


def test_the_score_runs_from_random_to_scripted():
    random, chase, scripted = (
        evaluate("predator_prey", policy, episodes=32) for policy in ("random", "chase", "scripted")
    )
    assert (random["score"], scripted["score"]) == (0, 1)
    gain, span = chase["return"] - random["return"], scripted["return"] - random["return"]
    assert chase["score"] == pytest.approx(gain / span)
    assert random["steps"] == 32 * 100
    assert evaluate("predator_prey", "chase", episodes=32, seed=1) != chase


def test_a_policy_plays_a_larger_team_if_its_weights_allow():
    larger = {"episodes": 2, "options": {"scenario.predators": 5}}
    shared = train("predator_prey", "cma-es", steps=1, progress=False)
    assert evaluate(shared, **larger) == evaluate("predator_prey", shared, **larger)
    assert evaluate(shared, **larger) != evaluate(shared, episodes=2)
    separate = train("predator_prey", "cma-es", steps=1, sharing="none", progress=False)
    with pytest.raises(ValueError, match=r"exactly 3 agents.*exactly 5 agents"):
        evaluate(separate, **larger)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trian", "trian"),
        ("train", "name a scenario"),
        ("train predator_prey", "name a learner"),
        ("train predator_pray idqn", "did you mean 'predator_prey'"),
        ("train predator_prey idqnn", "did you mean 'idqn'"),
        ("train predator_prey idqn --sed 1", "--seed"),
        ("train predator_prey idqn --steps 0", "steps should be greater"),
        ("train predator_prey idqn --steps lots", "steps must be a whole number"),
        ("train predator_prey idqn --seconds nan", "seconds"),
        ("train predator_prey idqn --seconds inf", "seconds"),
        ("train predator_prey idqn --seed -1", "seed"),
        ("train predator_prey idqn --steps 1 --seconds 1", "not both"),
        ("train predator_prey idqn --set scenario.obstacle=1", "did you mean 'obstacles'"),
        ("train predator_prey idqn --set obstacles=1", "scenario.obstacles"),
        ("train predator_prey idqn --set scenario.predators=1G", "scenario.predators"),
        ("train predator_prey idqn --set scenario.predators=900", "fit"),
        ("train predator_prey idqn --set learner.worlds=1G", "learner.worlds"),
        ("train predator_prey openai-es --set learner.population=1G", "learner.population"),
        ("train predator_prey idqn --set learner.rate", "NAME=VALUE"),
        ("train predator_prey idqn --actions continuous", "only discrete"),
        ("train predator_prey idqn --sharing all", "sharing"),
        ("train predator_prey idqn --engine box2d", "engine"),
        ("train predator_prey idqn --team wolves", "unknown team 'wolves'"),
        ("train predator_prey idqn --opponent pray=random", "did you mean 'prey'"),
        ("train predator_prey idqn --opponent prey=scriptd", "did you mean 'scripted'"),
        ("train predator_prey idqn --opponent predators=random", "cannot be an opponent"),
        ("train predator_prey idqn --init runs/gone", "no run folder runs/gone"),
        ("train predator_prey idqn --config gone.toml", "cannot read gone.toml"),
        ("train gone.py:Task idqn", "no file"),
        ("resume gone", "no run folder gone"),
        ("resume .", "not a run folder"),
        ("eval runs/gone", "no run folder runs/gone"),
        ("eval predator_prey --policy chse", "did you mean 'chase'"),
        ("eval predator_prey --episodes 0", "episodes"),
        ("eval predator_prey --set learner.rate=1", "only scenario.X"),
        ("list qmax", "did you mean 'qmix'"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2_and_leaves_nothing(swarm, line, cause):
    status, _, errors = swarm(*line.split())
    assert status == 2
    assert cause in errors
    assert errors.count("\n") == 1
    assert not list(Path().iterdir())


def test_episodes_are_typed_as_any_count(swarm):
    status, out, _ = swarm("eval", "climbing", "--episodes", "1k", "--json")
    assert status == 0 and json.loads(out)["episodes"] == 1000
