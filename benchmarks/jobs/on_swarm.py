"""Swarm's side of each benchmark, through its public interfaces."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import job as shared
from job import Job, Schedule, serve


def simulation(job: Job, name: str, **options: Any) -> float:
    """Random commands for every team; episodes end and start again as they will."""
    import torch

    from swarm.backend.threads import computing_on
    from swarm.scenarios import make

    def work() -> int:
        for actions in script:
            step = env.step(actions)
        step.terminated[0].item()  # waits for a GPU
        return len(script) * job.worlds

    with computing_on(job.device):
        env = make(name, job.worlds, job.seed, **options)
        env.reset()
        torch.manual_seed(job.seed)
        shapes = {team: (job.worlds, s.agents, max(s.commands)) for team, s in env.teams.items()}
        script = [
            {team: 2 * torch.rand(shape) - 1 for team, shape in shapes.items()} for _ in range(100)
        ]
        return job.rate(work)


def predator_prey(job: Job) -> float:
    return simulation(job, "predator_prey", obstacles=2)


def aggregation(job: Job) -> float:
    return simulation(job, "aggregation", robots=20)


def transport(job: Job) -> float:
    return simulation(job, "transport", robots=4, inputs="positions")


def one_world(job: Job) -> float:
    from one_world import rate

    from swarm.scenarios import parallel_env

    return rate(job, parallel_env("predator_prey", obstacles=2, continuous_actions=False))


def training(job: Job, learner: str, scenario: str = "spread", **options: Any) -> float:
    """The run's own count of steps and CPU seconds, from the first point after its start."""
    from swarm.experiments import train

    settings = {"episodes": 2} | {f"learner.{key}": value for key, value in options.items()}
    with tempfile.TemporaryDirectory() as folder:
        train(
            scenario, learner, seconds=job.seconds, seed=job.seed, out=folder, options=settings,
            progress=False,
        )  # fmt: skip
        # The first twentieth of the run loads the kernels and fills the replay buffer.
        first, *_, last = (row for row in curve(Path(folder)) if row["seconds"] >= job.seconds / 20)
    return float((last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"]))


def on_policy(job: Job, learner: str, plan: Schedule) -> float:
    return training(
        job, learner, actions="discrete", hidden=shared.HIDDEN, critic_hidden=shared.HIDDEN,
        activation="relu", worlds=plan.worlds, rollout_length=plan.rollout_length,
        epochs=plan.epochs, minibatches=plan.updates // plan.epochs,
    )  # fmt: skip


def off_policy(job: Job, learner: str, **options: Any) -> float:
    """An update has as many steps as BenchMARL's. Ours come in sequences, and theirs singly."""
    plan, length = shared.OFF_POLICY, 8
    return training(
        job, learner, hidden=shared.HIDDEN, buffer_size=shared.REPLAY, worlds=plan.worlds,
        rollout_length=length, updates=plan.updates * length // plan.rollout_length,
        batch_size=plan.batch // length, **options,
    )  # fmt: skip


def ippo(job: Job) -> float:
    return on_policy(job, "ippo", shared.IPPO)


def mappo(job: Job) -> float:
    return on_policy(job, "mappo", shared.MAPPO)


def qmix(job: Job) -> float:
    return off_policy(job, "qmix")


def maddpg(job: Job) -> float:
    return off_policy(job, "maddpg", actions="continuous", critic_hidden=shared.HIDDEN)


def dial(job: Job) -> float:
    """With its defaults. It also runs on the last release, as does the next."""
    return training(job, "dial")


def commnet(job: Job) -> float:
    return training(job, "commnet")


def openai_es(job: Job) -> float:
    return training(
        job, "openai-es", actions="discrete", hidden=shared.ES_HIDDEN,
        population=shared.CANDIDATES, episodes=shared.EPISODES,
    )  # fmt: skip


def epuck_foraging(job: Job) -> float:
    """The 50-weight network, 100 candidates and the whole episodes of 1,800 steps."""
    return training(job, "evostick", "epuck_foraging", episodes=1)


def main_scenarios(job: Job) -> float:
    """The geometric mean for `openai-es` with its defaults. It also runs on the last release."""
    names = "predator_prey", "aggregation", "foraging", "transport"
    return statistics.geometric_mean(training(job, "openai-es", name) for name in names)


def reach_target(job: Job) -> bool:
    """Run `swarm train spread mappo`, with its own defaults, until its curve reaches the target."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "swarm.experiments.cli", "train", "spread", "mappo"]
        command += [f"--steps={shared.MOST_STEPS}", f"--seed={job.seed}", f"--out={folder}"]

        def reached() -> bool:
            return any(row["return"] >= shared.TARGET for row in curve(Path(folder)))

        with subprocess.Popen([*command, f"--set=episodes={shared.EVAL_EPISODES}"]) as process:
            while process.poll() is None and not reached():
                time.sleep(0.1)
            process.kill()
        return reached()


def curve(run: Path) -> list[dict[str, Any]]:
    file = run / "metrics.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


serve(
    predator_prey, aggregation, transport, one_world, ippo, mappo, qmix, maddpg, dial, commnet,
    openai_es, epuck_foraging, main_scenarios, reach_target,
)  # fmt: skip
