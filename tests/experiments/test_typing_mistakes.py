"""Files and numbers as people type them: what is clear is taken, and what is not is named."""

import sys
from pathlib import Path

import pytest

from swarm import UsageError
from swarm.experiments.comparison.study import Study
from swarm.experiments.config.toml import read_toml
from swarm.io import shell


def toml(text):
    Path("file.toml").write_text(f'scenario.name = "two_step"\n{text}\n', "utf-8")
    return Path("file.toml")


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("learner.dueling = True", "true and false in lower case"),
        ("steps = 2M", 'in quotes, as in "2M"'),
        ('init = "C:\\Users\\me"', "single quotes"),
        ('init = "C:\\runs\\first"', "single quotes"),
        ("learner = qmix", "put text in quotes"),
        ("learner = \u201cqmix\u201d", "straight quotes"),
        ("learner.lr = 0,5", "a number as 0.5"),
        ("learner.lr = .5", "as in 0.5"),
        ("steps =\xa05", "no-break space"),
        ("team = None", "leave the line out"),
        ("steps: 5", "name = value"),
        ("learner.hidden = [64, 64", "Unclosed array"),
    ],
)
def test_a_line_that_is_not_toml_is_shown_with_its_cure(line, cure):
    with pytest.raises(UsageError) as refusal:
        read_toml(toml(line))
    assert cure in str(refusal.value) and str(refusal.value).endswith(f"\n  {line}")


def study(text):
    return Study.of(read_toml(toml(text)), None, None, None, {})


def test_tables_that_differ_only_in_case_are_merged():
    merged = study(
        """seeds = 2
        Seeds = 2
        [Variants.a]
        learner = "ga"
        [variants.b]
        learner = "cem"
        [VARIANTS.a]
        sharing = "none"
        """
    )
    a = {"learner": "ga", "learner.sharing": "none"}
    assert (merged.variants, merged.seeds) == ({"a": a, "b": {"learner": "cem"}}, 2)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('learners = "ga"\nSeeds = 2\nseeds = 3', "seeds"),
        ('learners = ["ga"]\nLearners = ["cem"]', "learners"),
        ('[Variants.a]\nlearner = "ga"\n[variants.a]\nlearner = "cem"', "variants.a.learner"),
    ],
)
def test_values_that_disagree_are_named(text, key):
    with pytest.raises(UsageError, match=f"{key} is given twice"):
        study(text)


@pytest.mark.parametrize(
    ("command", "file", "cause"),
    [
        ("train two_step idqn --steps 1.000", "", "may mean 1 or 1000"),
        ("train", 'learner = "idqn"\nsteps = 50.000', "may mean 50 or 50000"),
        ("train two_step idqn --set learner.hidden=1,024", "", "has 1,024, but a comma parts"),
        ("train two_step idqn --set learner.hidden=64,2,048", "", "has 2,048"),
        ("train two_step idqn --set learner.hidden=1,500", "", "1500 for one value, or [1,500]"),
        ("train", '[learner]\nname = "idqn"\nrate = true', "lr should be a number, not true"),
        ("train", 'learner = "idqn"\nseconds = true', "seconds should be a number, not true"),
        ("stress run --sizes 10,1,000", "", "has 1,000"),
        ("tune two_step idqn --search lr=0,001", "", "has 0,001"),
        ("eval pettingzoo:mpe2.simple_spread_v4 --set scenario.local_ratio=0,5", "", "a comma"),
        ("eval pettingzoo:mpe2.simple_spread_v4 --set scenario.max_cycles=1.000", "", "1 or 1000"),
    ],
)
def test_a_number_that_could_mean_two_things_is_named(swarm, command, file, cause):
    status, _, error = swarm(*command.split(), *(["--config", toml(file)] if file else []))
    assert status == 2 and cause in error


def test_a_fraction_may_have_three_zeros(swarm):
    file = toml('steps = "1.000k"\n[learner]\nname = "idqn"\ngamma = 1.000\nhidden = "8,128"')
    assert swarm("train", "--config", file, "--out", "run")[0] == 0
    stored = read_toml(Path("run/config.toml"))
    assert (stored["steps"], stored["learner"]["gamma"], stored["learner"]["hidden"]) == (
        1000,
        1,
        [8, 128],
    )


@pytest.mark.parametrize(
    ("platform", "word", "typed"),
    [
        ("linux", "my run", "'my run'"),
        ("linux", Path("-x"), "./-x"),
        ("win32", "runs\\a-0", "runs\\a-0"),
        ("win32", "C:\\My runs\\it's", '"C:\\My runs\\it\'s"'),
        ("win32", "a&b,c", '"a&b,c"'),
        ("win32", "my runs\\", '"my runs\\\\"'),
    ],
)
def test_a_hint_is_quoted_for_the_platforms_shell(monkeypatch, platform, word, typed):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        quoted = shell.quote(word)
    assert quoted == typed


def test_a_hint_names_a_program_that_is_not_on_the_path_as_it_was_started(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(sys, "argv", [".venv/bin/swarm", "train"])
    assert shell.command("watch", "run") == ".venv/bin/swarm watch run"
