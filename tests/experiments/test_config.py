import pytest
import tomli_w

from swarm.core.errors import UsageError
from swarm.experiments.config.layers import assignments, merge
from swarm.experiments.config.settings import Settings
from swarm.experiments.config.toml import read_toml
from swarm.experiments.training.plan import make_plan

CLEAN = """
steps = 2000
sharing = "none"
[scenario]
name = "predator_prey"
prey_speed = 1.5
[learner]
name = "openai-es"
[opponent.prey]
name = "cma-es"
sigma = 0.25
"""
AS_TYPED = """
Steps = "2k"  # café
[Scenario]
Name = "Predator-Prey"
Prey-Speed = "1.5"
[LEARNER]
name = "OpenAI_ES"
Sharing = "None"
[Opponent.Prey]
name = "CMA-ES"
Sigma = 0.25
"""


def resolve(*layers):
    return make_plan(Settings.parse(merge(*layers))).settings


def read(tmp_path, content):
    (tmp_path / "settings.toml").write_bytes(content)
    return read_toml(tmp_path / "settings.toml")


def test_a_file_saved_on_windows_with_other_spellings_gives_the_same_run(tmp_path):
    clean = resolve(read(tmp_path, CLEAN.encode()))
    assert resolve(read(tmp_path, AS_TYPED.replace("\n", "\r\n").encode("utf-8-sig"))) == clean
    assert clean.learner.options["sharing"] == "none"
    assert clean.opponents["prey"].options["sigma"] == 0.25


def test_resolved_settings_resolve_to_themselves(tmp_path):
    settings = resolve(read(tmp_path, CLEAN.encode()))
    assert resolve(read(tmp_path, tomli_w.dumps(settings.table()).encode())) == settings


def test_flags_override_a_file(tmp_path):
    flags = {"seconds": 5, "seed": None, "SCENARIO.prey-speed": "3", "learner.sharing": "role"}
    settings = resolve(read(tmp_path, CLEAN.encode()), flags)
    assert (settings.steps, settings.seconds, settings.seed) == (None, 5, 0)
    assert settings.scenario.options["prey_speed"] == 3
    assert settings.learner.options["sharing"] == "role"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (b"steps = 500k", "settings.toml is not valid TOML.*line 1"),
        (b"seed = 1\nSeed = 2", "seed is given twice"),
        (b"steps = 1\nseconds = 2", "not both"),
        (b"[senario]\nrobots = 2", "did you mean 'scenario'"),
        (b"sed = 2", "did you mean 'seed'"),
        (b"learner = 'idqn'", "name a scenario"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        resolve(read(tmp_path, content))


def test_assignments():
    assert assignments(["a.b = x=y", "c="], "--set") == {"a.b": "x=y", "c": ""}
    with pytest.raises(UsageError, match="--set takes NAME=VALUE, not 'a'"):
        assignments(["a"], "--set")
