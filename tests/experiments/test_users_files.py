"""Users' own scenarios and learners: edits, modules beside them, odd options and odd metrics."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from swarm.experiments import evaluate, train
from swarm.experiments.runs.folder import Run
from swarm.experiments.training.trainer import Trainer
from swarm.scenarios import make

TASK = """
from dataclasses import dataclass
from pathlib import Path

import torch
from swarm import Body, Outcome, Scenario, Stage
{imports}

@dataclass(frozen=True)
class Task(Scenario):
    {options}

    def stage(self):
        return Stage((Body("walker", team="team"),))

    def spawn(self, world):
        return world.put("team", torch.zeros(2))

    def observe(self, world):
        return {{"team": world.position("team")}}

    def resolve(self, before, after):
        one = torch.ones(len(after.seed))
        return Outcome(after, {{"team": (one * {reward})[:, None]}}, metrics={metrics})
"""
FEW = ["--set", "learner.population=4", "--set", "episodes=2"]
TRAIN = ["train", "task.py:Task", "ga", "--steps", 1, "--out", "run", *FEW]
COMPARE = ["compare", "task.py:Task", "--learners", "ga", "--steps", 1, "--workers", 1, *FEW]


def write(folder=".", imports="", options="horizon: int = 2", reward="1", metrics="{}"):
    Path(folder).mkdir(exist_ok=True)
    text = TASK.format(imports=imports, options=options, reward=reward, metrics=metrics)
    Path(folder, "task.py").write_text(text)
    return f"{folder}/task.py:Task"


def with_a_helper(folder, pay):
    name = write(folder, imports="from parts.rules import PAY", reward="PAY")
    Path(folder, "parts").mkdir(exist_ok=True)
    Path(folder, "parts/rules.py").write_text("from .numbers import PAY")
    Path(folder, "parts/numbers.py").write_text(f"PAY = {pay}")
    return name


def test_a_file_imports_the_modules_beside_it_and_no_other_folders():
    first, second = with_a_helper("a", 1), with_a_helper("b", 2)
    Path("a/torch.py").write_text("raise SystemExit")  # an installed library comes first
    assert [evaluate(name)["return"] for name in (first, second, first)] == [2, 4, 2]
    with_a_helper("a", 3)
    assert evaluate(first)["return"] == 6


@pytest.mark.parametrize("file", ["task.py", "parts/numbers.py"])
@pytest.mark.parametrize(
    ("first", "then"),
    [
        (TRAIN, ["resume", "run", "--steps", 200]),
        ([*COMPARE, "--seeds", 1], [*COMPARE, "--seeds", 2]),
    ],
    ids=["resume", "compare"],
)
def test_results_from_before_an_edit_are_mixed_in_only_on_request(swarm, file, first, then):
    with_a_helper(".", 1)
    assert swarm(*first)[0] == 0
    Path(file).write_text(Path(file).read_text() + "\nPAY = 5")
    before = {path: path.read_bytes() for path in Path().rglob("*.jsonl")}
    status, _, error = swarm(*then)
    assert status == 2 and f"{file} changed" in error and "--accept-edits" in error
    assert {path: path.read_bytes() for path in Path().rglob("*.jsonl")} == before
    assert swarm(*then, "--accept-edits")[0] == 0
    assert swarm(*then)[0] == 0


def test_other_line_endings_are_no_edit(swarm):
    write()
    swarm(*TRAIN)
    Path("task.py").write_bytes(Path("task.py").read_bytes().replace(b"\n", b"\r\n"))
    assert swarm("resume", "run", "--steps", 200)[0] == 0


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("from swarm.learners import GA\nclass Mine(GA): pass", ["two_step", "mine.py:Mine"]),
        ("from mpe2.simple_v3 import parallel_env", ["pettingzoo:mine", "ga"]),
    ],
)
def test_an_edit_of_a_learner_or_of_a_module_is_noticed(swarm, monkeypatch, text, names):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("mine.py").write_text(text)
    assert swarm("train", *names, "--steps", 1, "--out", "run", *FEW)[0] == 0
    Path("mine.py").write_text(f"{text}\nEDITED = True")
    sys.modules.pop("mine", None)  # as in a new process
    assert "mine.py changed" in swarm("resume", "run")[2]
    sys.modules.pop("mine", None)


def test_a_comparison_that_failed_starts_again_after_the_cure(swarm):
    write(reward="(torch.nan if len(one) > 7 else 1)")
    assert swarm(*COMPARE, "--seeds", 1)[0] == 2
    write()
    assert swarm(*COMPARE, "--seeds", 1)[0] == 0


def test_an_edit_does_not_reach_a_command_that_is_under_way(swarm, monkeypatch):
    improve = Trainer.improve
    monkeypatch.setattr(Trainer, "improve", lambda self: (write(reward="9"), improve(self)))
    write()
    assert swarm(*COMPARE, "--seeds", 2, "--out", "both")[0] == 0
    results = [json.loads(file.read_text()) for file in Path("both").rglob("result.json")]
    assert [result["final"]["return"] for result in results] == [2, 2]


def test_the_hint_works_when_pasted_into_a_shell(swarm):
    name = write("my tasks")
    output = swarm("train", name, "ga", "--steps", 1, "--out=-it's a run", *FEW)[1]
    hint = output.partition("Watch the team with: swarm ")[2].strip()
    program = shlex.join([sys.executable, "-m", "swarm.experiments.cli"])
    command = f"{program} {hint.replace('watch', 'eval', 1)}"
    subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, check=True)


@pytest.mark.parametrize("name", ["return", "steps", "episodes", "score", "team", "seed"])
def test_a_metric_cannot_take_the_place_of_swarms_own_figure(swarm, caplog, name):
    write(metrics=f"{{{name!r}: 7 * one, 'task_{name}': 8 * one}}")
    assert swarm(*TRAIN)[0] == 0 and f"task_task_{name}" in caplog.text
    own = {"episodes": 3, "steps": 6, "return": 2}
    assert evaluate("run", episodes=3) == own | {f"task_task_{name}": 7, f"task_{name}": 8}
    assert [row["steps"] for row in Run.open("run").metrics()] == [0, 32]


def test_json_has_null_for_a_metric_that_is_nan(swarm):
    name = write(metrics="{'delay': one * torch.nan}")
    assert json.loads(swarm("eval", name, "--json")[1])["delay"] is None


@pytest.mark.parametrize("learner", ["openai-es", "cma-es", "pes-vd", "nsra-es", "erl"])
def test_a_search_stops_when_every_candidates_reward_is_nan(swarm, learner):
    name = write(options="horizon: int = 125", reward="torch.where(after.step > 122, torch.nan, 1)")
    status, _, error = swarm("train", name, learner, "--steps", 1, "--set", "learner.population=6")
    assert status == 2 and "NaN" in error
    status, output, error = swarm("eval", name, "--json")
    assert (status, output) == (2, "") and "reward of NaN" in error


def test_a_search_says_so_when_some_candidates_rewards_are_nan(swarm, caplog):
    spoilt = "(after.step > 122) & (after.command[:, 0, 0] > 0)"
    name = write(options="horizon: int = 125", reward=f"torch.where({spoilt}, torch.nan, 1)")
    assert swarm("train", name, "openai-es", "--steps", "100k")[0] == 0
    assert caplog.text.count("a reward was NaN or infinite") == 1


def test_an_option_without_an_annotation_counts():
    assert make(write(options="horizon = 20")).scenario.horizon == 20
    Path("mine.py").write_text(
        "from dataclasses import dataclass\nfrom swarm.learners import GA\n"
        "@dataclass(frozen=True)\nclass Mine(GA):\n    population = 6"
    )
    run = train("two_step", "mine.py:Mine", steps=1, progress=False)
    assert Run(run).settings.learner.options["population"] == 6


def test_a_default_counts_without_the_decorator():
    write()
    Path("task.py").write_text(Path("task.py").read_text().replace("@dataclass(frozen=True)", ""))
    assert make("task.py:Task").scenario.horizon == 2
    assert make("task.py:Task", horizon=3).scenario.horizon == 3


def test_a_plain_folder_beside_a_file_hides_no_module_of_its_name(monkeypatch):
    Path("lab_rules").mkdir()
    Path("lab_rules/lab_rules.py").write_text("PAY = 4")
    monkeypatch.syspath_prepend(Path("lab_rules").absolute())
    assert evaluate(write(imports="from lab_rules import PAY", reward="PAY"))["return"] == 8


def test_an_option_called_name_keeps_its_default_and_the_run_opens(swarm):
    write(options="name: str = 'maze'", reward="len(self.name)")
    assert "needs another name" in swarm(*TRAIN, "--set", "scenario.name=hall")[2]
    assert swarm(*TRAIN)[0] == 0
    assert evaluate("run")["return"] == 400


@pytest.mark.parametrize("given", [[], ["--set", "scenario.pay=./pay.txt"]])
def test_a_path_option_is_found_again_from_another_folder(swarm, monkeypatch, given):
    options = "horizon: int = 1\n    pay: Path = Path('pay.txt')\n    reach: float = torch.inf"
    write(options=options, reward="int(self.pay.read_text())")
    Path("pay.txt").write_text("3")
    assert swarm(*TRAIN, *given)[0] == 0
    monkeypatch.chdir("run")
    assert evaluate(".")["return"] == 3


def test_an_option_that_cannot_be_stored_is_named(swarm):
    write(options="goal: torch.Tensor = torch.zeros(2)")
    status, _, error = swarm(*TRAIN)
    assert status == 2 and "scenario.goal has a type that cannot be" in error
