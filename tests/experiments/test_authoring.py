"""`swarm new` and `swarm check`, and that what they write trains."""

import json
from pathlib import Path

import pytest

from swarm.experiments.cli import main


@pytest.fixture
def swarm(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        assert main(command.split()) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("my_task", "my_task.py:MyTask"),
        ("tasks/Two-Rooms.py", "tasks/Two-Rooms.py:TwoRooms"),
        ("stage", "stage.py:StageScenario"),
    ],
)
def test_a_new_scenario_passes_the_check(swarm, name, written):
    assert f"swarm check {written}" in swarm(f"new scenario {name}")
    report = swarm(f"check {written} --set scenario.robots=5 --set scenario.horizon=3")
    assert "robots: 5 x robot; 6 observations; 2 commands or 9 choices" in report


def test_nothing_is_overwritten(swarm):
    Path("mine.py").write_text("precious")
    assert "exists" in swarm("new learner mine", status=2)
    assert Path("mine.py").read_text() == "precious"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("new senario a", "did you mean 'scenario'"),
        ("new scenario 3d", "cannot name a class"),
        ("new scenario .py", "cannot name a class"),
        ("check gone.py:Gone", "there is no file"),
    ],
)
def test_mistakes(swarm, command, reason):
    assert reason in swarm(command, status=2)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (
            "-DT * gap",
            "-DT * goal",
            "mine.py:60, `robot.reward = -DT * goal`: `mul` cannot take (float, body)",
        ),
        ("def rules", "def rule", "must define these methods too: rules"),
        ("@dataclass(frozen=True)", "", "needs @dataclass(frozen=True)"),
    ],
)
def test_a_faulty_scenario_is_stopped_before_training(swarm, old, new, reason):
    swarm("new scenario mine")
    edit("mine.py", old, new)
    assert reason in swarm("train mine.py:Mine openai-es --out run", status=2)
    assert not Path("run").exists()


def test_an_outside_environment_is_described(swarm):
    name = "pettingzoo:mpe2.simple_speaker_listener_v4"
    assert "agents: 1 x speaker, 1 x listener; 11 observations; 5 choices" in swarm(f"check {name}")
    assert "scenario.max_cycles" in swarm(f"list {name}")


@pytest.mark.parametrize(("sigma", "learns"), [(0.1, True), (1e-9, False)])
def test_the_new_learner_learns_the_new_scenario(swarm, sigma, learns):
    swarm("new scenario task")
    swarm("new learner climb")
    options = f"--set episodes=2 --set learner.sigma={sigma}"
    swarm(f"train task.py:Task climb.py:Climb --steps 600k --out run {options}")
    figures = json.loads(swarm("eval run --episodes 128 --json"))
    assert figures["score"] > 0.7 if learns else figures["score"] < 0.2


def test_the_new_learner_resumes_exactly(swarm):
    swarm("new learner climb")
    train = "train spread climb.py:Climb --set episodes=2"
    swarm(f"{train} --steps 19200 --out whole")
    swarm(f"{train} --steps 6400 --out parts")
    swarm("resume parts --steps 19200")
    assert swarm("eval whole --json") == swarm("eval parts --json")


def test_a_scenario_in_tensor_code_passes_the_check_and_trains(swarm):
    name = f"{Path(__file__).with_name('tensor_scenario.py')}:MyScenario"
    assert "3 x robot; 6 observations" in swarm(f"check {name}")
    swarm(f"train {name} openai-es --steps 1M --out run")
    assert json.loads(swarm(f"eval run --json --trust {name.rpartition(':')[0]}"))["score"] > 0.5
