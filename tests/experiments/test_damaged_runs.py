"""A run folder with a file that is cut short, foreign or gone."""

import shutil
from pathlib import Path

import pytest

from swarm.agents.files import load_policy, save_policy
from swarm.io.storage import load_tree, save_tree

STORED = Path(__file__).parent / "format_1"
CONFIG, CURVE = Path("run/config.toml"), Path("run/metrics.jsonl")
CHECKPOINT, POLICY = Path("run/checkpoint.safetensors"), Path("run/policies/predators.safetensors")
EVAL, RESUME = "eval run --episodes 2", "resume run --steps 200"
WATCH = "watch run --record run.gif --duration 0.1"


@pytest.fixture(autouse=True)
def a_run(in_a_scratch_folder):
    shutil.copytree(STORED / "openai-es", "run")


def contents():
    return {path: path.read_bytes() for path in Path("run").rglob("*.*") if path.name != ".lock"}


def edit(old, new):
    assert old in CONFIG.read_text()
    CONFIG.write_text(CONFIG.read_text().replace(old, new))


def shorten(name):
    save_policy(load_policy(POLICY), POLICY.parent)  # in the current format
    tree = load_tree(POLICY, "policy")
    save_tree(POLICY, "policy", tree | {name: tree[name][..., :-1]})


def poison():
    policy = load_policy(POLICY)
    save_policy(policy.with_weights(policy.weights * float("nan")), POLICY.parent)


def zero_the_end():
    save_policy(load_policy(POLICY), POLICY.parent)  # with a checksum
    POLICY.write_bytes(POLICY.read_bytes()[:-100] + bytes(100))


def checkpoint_of(learner):
    shutil.copy(STORED / learner / CHECKPOINT.name, CHECKPOINT)


@pytest.mark.parametrize(
    ("file", "spoil", "command", "cause"),
    [
        (CONFIG, lambda: edit("format = 1", "format = 99"), EVAL, "has format 99"),
        (CONFIG, lambda: edit("format = 1", "format = 99"), f"train --config {CONFIG}", "upgrade"),
        (CONFIG, lambda: edit("seed = 0", "sed = 0"), RESUME, "did you mean 'seed'"),
        (CHECKPOINT, CHECKPOINT.unlink, RESUME, "--init run"),
        (CHECKPOINT, lambda: checkpoint_of("mappo"), RESUME, "not of the run"),
        (CHECKPOINT, lambda: checkpoint_of("qmix"), RESUME, "no entry 'predators'"),
        (CHECKPOINT, lambda: edit("    4,", "    5,"), RESUME, "66 weights for a network of 82"),
        (POLICY, lambda: save_tree(POLICY, "policy", {}), EVAL, "no entry 'spec'"),
        (POLICY, lambda: shorten("weights"), EVAL, "65 weights"),
        (POLICY, lambda: shorten("moments"), EVAL, "13 observations"),
        (POLICY, poison, EVAL, "NaN"),
        (POLICY, zero_the_end, EVAL, "checksum"),
        (CURVE, lambda: CURVE.write_text('{"epoch": 1}\n'), WATCH, "swarm resume"),
        (CURVE, lambda: CURVE.write_text("[1]\n"), WATCH, "swarm resume"),
    ],
)
def test_the_file_is_named_and_nothing_is_lost(swarm, file, spoil, command, cause):
    spoil()
    before = contents()
    status, _, error = swarm(*command.split())
    assert status == 2 and str(file) in error and cause in error
    assert contents() == before


def test_a_config_cut_before_any_of_its_settings_is_named(swarm):
    lines = CONFIG.read_text().splitlines(keepends=True)
    for kept in range(lines.index("[versions]\n") + 1):
        CONFIG.write_text("".join(lines[:kept]))
        status, _, error = swarm(*RESUME.split())
        assert status == 2 and str(CONFIG) in error


def test_a_copy_made_on_a_mac_opens(swarm):
    POLICY.with_name(f"._{POLICY.name}").write_bytes(b"\0\5\26\7")
    assert swarm(*WATCH.split())[0] == 0


def test_resuming_mends_the_curve_and_the_policy(swarm):
    whole = contents()
    CURVE.write_text("{")
    POLICY.write_bytes(b"")
    assert swarm("resume", "run")[0] == 0
    assert CURVE.read_bytes() == whole[CURVE]
    assert swarm(*EVAL.split())[0] == 0
