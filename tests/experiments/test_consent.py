"""Python that a run's config names is imported only with the user's consent."""

import io
import sys
from pathlib import Path

import pytest

from swarm.experiments import evaluate, train
from swarm.io import consent, plugins

TASK = """
import pathlib
from swarm.scenarios.games.matrices import Climbing

pathlib.Path("imported").touch()

class Mine(Climbing):
    pass
"""
MODULE = """
import pathlib
from mpe2.simple_v3 import parallel_env

pathlib.Path("imported").touch()
"""


@pytest.fixture
def forget(monkeypatch):
    """Makes this process as ignorant as a new one."""

    def forget():
        monkeypatch.setattr(consent, "_allowed", set())
        monkeypatch.setattr(plugins, "_copies", {})
        for name in [name for name in sys.modules if name.startswith(("swarm_plugin", "my_env"))]:
            monkeypatch.delitem(sys.modules, name)
        Path("imported").unlink(missing_ok=True)

    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_task.py").write_text(TASK)
    Path("my_env.py").write_text(MODULE)
    forget()
    return forget


def brief_run(scenario):
    options = {"episodes": 2, "learner.population": 2, "learner.episodes": 1}
    return train(scenario, "openai-es", steps=1, out="run", options=options, progress=False)


@pytest.mark.parametrize(
    "command",
    [
        "eval run",
        "resume run",
        "watch run --record a.gif",
        "stress run",
        "crossplay run",
        "train --config run/config.toml",
        "compare --config run/config.toml",
        "compare run/config.toml --learners idqn",
        "tune --config run/config.toml",
    ],
)
def test_no_command_imports_it_unasked(swarm, forget, command):
    brief_run("my_task.py:Mine")
    forget()
    status, _, error = swarm(*command.split())
    assert status == 2 and "--trust" in error and "my_task.py" in error
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("scenario", "trusted"),
    [
        ("my_task.py:Mine", "my_task.py"),
        ("my_task.py:Mine", "./my_task.py:Mine"),
        ("pettingzoo:my_env.py", "my_env.py"),
        ("pettingzoo:my_env", "my_env"),
        ("gym:my_env:CartPole-v1", "my_env"),
    ],
)
def test_naming_it_again_lets_it_in(swarm, forget, scenario, trusted):
    assert evaluate(brief_run(scenario), episodes=1)["episodes"] == 1  # named in this process
    forget()
    assert swarm("eval", "run", "--trust", "other.py")[0] == 2 and not Path("imported").exists()
    assert swarm("eval", "run", "--episodes", 1, "--trust", trusted)[0] == 0
    assert Path("imported").exists()


@pytest.mark.parametrize(("answer", "status"), [("Y\n", 0), ("\n", 2), ("", 2)])
def test_a_terminal_is_asked(swarm, forget, monkeypatch, answer, status):
    brief_run("my_task.py:Mine")
    forget()
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})
    monkeypatch.setattr(sys, "stdin", terminal(answer))
    assert swarm("eval", "run", "--episodes", 1)[0] == status
    assert Path("imported").exists() == (status == 0)


def test_a_trusted_file_stands_in_for_one_on_another_machine(swarm, forget):
    brief_run("my_task.py:Mine")
    Path("here").mkdir()
    Path("my_task.py").rename("here/my_task.py")
    forget()
    assert "no file" in swarm("resume", "run", "--steps", 9)[2]
    assert swarm("resume", "run", "--steps", 9, "--trust", "here/my_task.py")[0] == 0


def test_the_bridged_libraries_need_no_consent(swarm, forget):
    brief_run("pettingzoo:mpe2.simple_v3")
    forget()
    assert swarm("eval", "run", "--episodes", 1)[0] == 0
