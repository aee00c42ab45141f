"""BenchMARL's side of each benchmark: VMAS's spread, with no evaluation and no logger."""

import contextlib
import tempfile
from dataclasses import replace
from typing import Any

import job as shared
import torch
from benchmarl.algorithms import MaddpgConfig, MappoConfig, QmixConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models.mlp import MlpConfig
from job import Job, serve


class Enough(Exception):
    pass


class Stopwatch(Callback):
    """Notes the time and the steps after each round of training, until the job's time is up."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job
        self.laps: list[tuple[float, int]] = []

    def on_train_end(self, training_td: Any, group: str) -> None:
        self.laps.append((self.job.clock(), self.experiment.total_frames))
        if self.laps[-1][0] - self.laps[0][0] > self.job.seconds:
            raise Enough


def training(job: Job, algorithm: Any, continuous: bool = False) -> float:
    on, off, watch = shared.MAPPO, shared.OFF_POLICY, Stopwatch(job)
    task = VmasTask.SIMPLE_SPREAD.get_from_yaml()
    task.config["max_steps"] = 25
    model = replace(
        MlpConfig.get_from_yaml(), num_cells=list(shared.HIDDEN), activation_class=torch.nn.ReLU
    )
    with tempfile.TemporaryDirectory() as folder:
        config = replace(
            ExperimentConfig.get_from_yaml(),
            prefer_continuous_actions=continuous,
            on_policy_n_envs_per_worker=on.worlds,
            on_policy_collected_frames_per_batch=on.collected,
            on_policy_n_minibatch_iters=on.epochs,
            on_policy_minibatch_size=on.batch,
            off_policy_n_envs_per_worker=off.worlds,
            off_policy_collected_frames_per_batch=off.collected,
            off_policy_n_optimizer_steps=off.updates,
            off_policy_train_batch_size=off.batch,
            off_policy_memory_size=shared.REPLAY,
            evaluation=False,
            render=False,
            loggers=[],
            create_json=False,
            save_folder=folder,
        )
        experiment = Experiment(task, algorithm, model, job.seed, config, callbacks=[watch])
        with contextlib.suppress(Enough):
            experiment.run()
    (start, first), (end, last) = watch.laps[0], watch.laps[-1]
    return (last - first) / (end - start)


def mappo(job: Job) -> float:
    return training(job, MappoConfig.get_from_yaml())


def qmix(job: Job) -> float:
    return training(job, QmixConfig.get_from_yaml())


def maddpg(job: Job) -> float:
    return training(job, MaddpgConfig.get_from_yaml(), continuous=True)


serve(mappo, qmix, maddpg)
