"""The vector type against numpy, on this processor and on others."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from swarm.backend import vectors as v
from swarm.backend.kernel import device, f32, launch
from swarm.backend.vectors import (
    at_least,
    at_most,
    bits,
    copy,
    lane_numbers,
    load_first,
    lowest_bit,
    multiply_add,
    sqrt,
    store_first,
    total,
    where,
    width,
    zeros,
)

ROOT = Path(__file__).parents[2]
LANES = v.LANES


@device
def everything(row, x, y, out, sums, first_larger):
    lanes = kept = zeros(LANES)
    for first in range(0, x.shape[1], width(lanes)):
        at, count = (row, first), x.shape[1] - first
        a, b = load_first(lanes, x, at, count), load_first(lanes, y, at, count)
        mixed = where((a < b) & (a != 0), sqrt(a * a) / (b - 9), multiply_add(a, b, 2))
        store_first(
            at_most(at_least(mixed, -0.1), 3) + lane_numbers(lanes) + f32(first), out, at, count
        )
        kept += a
        if first_larger[row] < 0 and bits((a > b) | (b > 99)):
            first_larger[row] = first + lowest_bit(bits(a > b))
    sums[row] = total(kept)
    copy(x[row], 1, y[row], 0, x.shape[1] - 1)


@pytest.mark.parametrize("compiled", [True, False], ids=["many lanes", "one lane"])
@pytest.mark.parametrize("length", [1, 7, 8, 9, 16, 37])
def test_every_function_does_what_numpy_does(length, compiled):
    x, y = np.random.default_rng(length).normal(size=(2, 3, length)).astype(np.float32)
    guarded, sums, first_larger = np.full((4, length), 7, np.float32), np.zeros(3), np.full(3, -1)
    given = x, y.copy(), guarded[:3], sums, first_larger
    if compiled:
        launch(everything, 3, *given)
    else:
        for row in range(3):
            everything(row, *given)
    mixed = np.where(x < y, abs(x) / (y - 9), x * y + 2).clip(-0.1, 3) + np.arange(length)
    np.testing.assert_allclose(guarded, [*mixed, [7] * length], atol=1e-5)
    np.testing.assert_allclose(sums, x.sum(1), atol=1e-5)
    assert first_larger.tolist() == np.where((x > y).any(1), (x > y).argmax(1), -1).tolist()
    assert np.array_equal(given[1], np.c_[x[:, 1:], y[:, -1]])


def run(arguments, cache, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | variables
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


TESTS = [
    *("-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/agents/test_fused.py"),
    *("tests/swarm/test_vectors.py", "tests/swarm/test_sensors.py"),
    *("tests/scenarios/test_trajectories.py", "tests/swarm/test_compiled_rollouts.py"),
    "tests/learners/madrl/test_fused_updates.py::test_so_it_does_for_one_agent[qmix]",
    *(
        "-k",
        "test_fused or numpy or brute or ray_casts or (recorded and aggregation) "
        "or (population and prey)",
    ),
]


@pytest.mark.slow
@pytest.mark.portable
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the features are x86's")
@pytest.mark.parametrize(
    "features", ["+sse2", "+avx2,+fma"], ids=["without AVX2", "without AVX-512"]
)
def test_the_kernels_pass_their_tests_on_a_lesser_processor(features, tmp_path):
    output = run(TESTS, tmp_path, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES=features)
    assert "skipped" not in output


FOR_ARM = """
import re
import llvmlite.binding as llvm
import numba
from swarm.experiments import evaluate

compiled, cfunc = [], numba.cfunc

def noting(*given, **named):
    return lambda entry: compiled.append(cfunc(*given, **named)(entry)) or compiled[-1]

numba.cfunc = noting
evaluate("aggregation", "pretrained", episodes=2)
llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
machine = llvm.Target.from_triple("arm64-apple-macosx").create_target_machine(cpu="apple-m1")
for function in compiled:
    text = function.inspect_llvm()
    assert "llvm.x86" not in text
    module = llvm.parse_assembly(re.sub(r'"(target-\\w+|tune-cpu)"="[^"]*"', "", text))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    multiply_adds = re.findall(r"fmla\\.4s|fmla\\s+v\\d+\\.4s", machine.emit_assembly(module))
    print(function.__qualname__, len(multiply_adds))
"""


@pytest.mark.slow
@pytest.mark.portable
def test_a_rollout_compiles_to_vector_instructions_for_arm(tmp_path):
    output = run(["-c", FOR_ARM], tmp_path, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    counts = [
        (line.split()[0], int(line.split()[1]))
        for line in output.splitlines()
        if line[-1].isdigit()
    ]
    assert (
        max(count for name, count in counts if name.startswith("run_network")) >= 24
    )  # a tile of 6 x 16
    assert (
        sum(count > 0 for name, count in counts if name.startswith("_read")) >= 2
    )  # rays and sound


WITHOUT_PRIVATE_PARTS = """
import logging
import numba.core.codegen, numba.core.registry
numba.core.registry.cpu_target.target_context  # numba itself has no more use for it
del numba.core.codegen.get_host_cpu_features
from swarm.backend import vectors
from swarm.experiments import evaluate

logging.basicConfig(level=logging.INFO)
assert not vectors.SUPPORTED
assert evaluate("predator_prey", "pretrained", episodes=32)["score"] > 0.9
"""


@pytest.mark.slow
@pytest.mark.portable
def test_without_numbas_private_parts_torch_runs_the_networks(tmp_path):
    assert "this version of numba lacks" in run(["-c", WITHOUT_PRIVATE_PARTS], tmp_path)


def test_a_device_function_may_not_have_a_default_argument():
    def shifted(x, by=1):
        return x + by

    with pytest.raises(TypeError, match="shifted has a default argument"):
        device(shifted)
