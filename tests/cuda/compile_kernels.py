"""Compiles every kernel for CUDA, with the types of real launches. It needs no GPU.

    pip install -e '.[cuda]' && python tests/cuda/compile_kernels.py

It first plays and trains a little on the CPU, and notes each launch.
"""

import re
import runpy
import sys
import tempfile
import time
import types
from pathlib import Path

import numba
from numba import cuda

import swarm
from swarm.backend import gpu, kernel, linking
from swarm.experiments import evaluate, train
from swarm.rollout.actors import _random_choices, call_actor
from swarm.rules.arrays import call_part
from swarm.rules.placing import call_placer
from swarm.scenarios import make
from swarm.scenarios.catalog import SCENARIOS, named_policies

CAPABILITY = (8, 0)
CPU_ONLY = ("viz/", "agents/kernels/perceptron.py", "agents/kernels/embedding.py")
ROOT = Path(swarm.__file__).parent
TASKS = runpy.run_path(str(Path(__file__).parents[1] / "scenarios/record_trajectories.py"))["TASKS"]
MORE_TASKS = [
    ("aggregation", {"inputs": "image", "min_robots": 2}),
    ("aggregation", {"inputs": "neighbours", "sensor_noise": 0.1}),
]
LEARNERS = [
    ("openai-es", {}),
    ("openai-es", {"actions": "discrete", "memory": "gru"}),
    ("qmix", {}),
    ("mappo", {"actions": "discrete"}),
    ("ippo", {"actions": "continuous"}),
    ("ippo", {"actions": "continuous", "distribution": "gaussian"}),
    ("maddpg", {"actions": "continuous"}),
    ("maddpg", {"actions": "discrete"}),
    ("masac", {"actions": "continuous"}),
    ("commnet", {}),
    ("qmix", {"dueling": True}),  # a fused update would leave out the kernels that a GPU uses
    ("ippo", {"actions": "discrete", "separate_grad_clip": True}),
]


def note_launches():
    """From now on, the result holds each body with the arguments and the scratch of a launch."""
    launches, loop, prepare = {}, kernel._loop, linking.prepare

    def noted_loop(body):
        def run(count, *arguments):
            launches[body, numba.typeof(arguments)] = arguments, ()
            loop(body)(count, *arguments)

        return run

    def noted_prepare(body, job, scratch):
        launches[body, None] = (job,), tuple(each.values[0] for each in scratch)
        return prepare(body, job, scratch)

    kernel._loop, linking.prepare = noted_loop, noted_prepare
    return launches


def exercise():
    for name, options in [*TASKS, *MORE_TASKS, *((name, {}) for name in SCENARIOS)]:
        env = make(name, 2, radio=True, **options)
        actions = {}
        for team, view in env.reset().items():
            for policy in named_policies(env, team).values():
                actions[team], _ = policy.act(view, None, swarm.Noise(view.seed, view.step, team))
        assert env.step(actions).views[team].world
        evaluate(name, "random", episodes=2, options={"scenario": options})
    with tempfile.TemporaryDirectory() as out:
        settings = {"episodes": 1, "scenario.horizon": 2}
        train("epuck_xor", "chocolate", steps=1, out=out, options=settings, progress=False)
    swarm.scatter(env.world, env.stage.teams[0])
    evaluate(f"{Path(__file__).parents[1]}/experiments/tensor_scenario.py:MyScenario", episodes=2)
    for learner, options in LEARNERS:
        with tempfile.TemporaryDirectory() as out:
            settings = {"episodes": 2, "learner": options}
            train("spread", learner, steps=12_000, out=out, options=settings, progress=False)


def unmet(bodies):
    """The kernels and choosers in the source that no launch has reached."""
    met = {(body.__module__, body.__name__) for body in bodies}
    met |= {(f.__module__, f.__name__) for body in bodies for f in kernel.reached_from(body)}
    pattern = r"\blaunch(?:_linked)?\(\s*(\w+),|@for_each_agent\ndef (\w+)"
    for folder in (ROOT, *(path for path in ROOT.iterdir() if path.is_symlink())):
        for file in folder.rglob("*.py"):
            path = file.relative_to(ROOT).as_posix()
            for name in map("".join, re.findall(pattern, file.read_text())):
                is_met = any(name == other for _, other in met)
                if not (is_met or name == "body" or path.startswith(CPU_ONLY)):
                    yield f"{path}: {name}"


def compile_whole(source, function, kinds, is_kernel):
    start = time.perf_counter()
    ptx, _ = cuda.compile_ptx(
        function.py_func, kinds, cc=CAPABILITY, device=not is_kernel, abi="numba"
    )
    outside = set(re.findall(r"\.extern \.func\s+(?:\(.*?\)\s+)?(\w+)", ptx))
    # A kernel that needs linking cannot be kept on disk.
    if outside or (".entry" if is_kernel else ".func") not in ptx:
        sys.exit(f"{source.__name__} does not compile by itself; it needs {outside}")
    print(f"{source.__module__}.{source.__name__}: {time.perf_counter() - start:.1f} s", flush=True)


def main():
    launches = note_launches()
    exercise()
    # No built-in Rules have a team with only choices.
    parts = [*dict.fromkeys(linking.PARTS_BY_ADDRESS.values()), _random_choices]
    if missing := list(unmet([*(body for body, _ in launches), *parts])):
        sys.exit(f"Nothing here launches {', '.join(missing)}")

    device = types.SimpleNamespace(compute_capability=CAPABILITY)
    cuda.dispatcher.get_current_device = lambda: device
    cuda.as_cuda_array, cuda.to_device = lambda tensor, sync: tensor.numpy(), lambda array: array
    everything = {
        caller: [
            part for part in parts if part.__code__.co_argcount == caller.__code__.co_argcount - 1
        ]
        for caller in (call_part, call_placer, call_actor)
    }
    # One kernel with every scenario's rules, which no run needs, would take NVVM over 20 GB.
    first, *others = everything[call_part]
    for (body, _), (arguments, scratch) in launches.items():
        if body.__code__.co_filename.endswith(CPU_ONLY):
            continue
        linked = everything | {call_part: [first]} if scratch else {}
        threaded = gpu.kernel(body, gpu.layout(scratch), gpu.frozen(linked))
        given = 1, 1, gpu._on_device(arguments), gpu._on_device(scratch, copies=1)
        compile_whole(body, threaded, tuple(map(numba.typeof, given)), is_kernel=True)
    placers = gpu.frozen({call_placer: everything[call_placer]})
    kinds, *_ = gpu._for_device(first, placers).overloads  # what a kernel gave the first part
    for part in others:
        compile_whole(part, gpu._for_device(part, placers), kinds, is_kernel=False)
    print(f"{len(launches)} kernels and {len(parts)} parts compile for CUDA.")


if __name__ == "__main__":
    main()
