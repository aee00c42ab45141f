from pathlib import Path

import pytest

from swarm.experiments.config.layers import merge
from swarm.experiments.config.settings import Settings
from swarm.experiments.training.plan import make_plan
from swarm.experiments.training.trainer import Trainer

STUDIES = Path(__file__).parents[3] / "examples" / "studies"


class Training:
    """A run that stays in memory. `settings` are a config's, and `options` the learner's."""

    def __init__(self, scenario, learner, settings=None, seed=0, **options):
        names = {"scenario": scenario, "learner": options | {"name": learner}, "seed": seed}
        self.trainer = Trainer(make_plan(Settings.parse(merge(settings or {}, names))))
        self.side = next(iter(self.trainer.sides.values()))
        self.arena, self.learner = self.side.arena, self.side.learner.members[0]

    def improve(self, times=1):
        for _ in range(times):
            self.trainer.improve()
        return self

    def train(self, steps):
        while self.trainer.steps < steps:
            self.trainer.improve()
        return self

    def figures(self):
        return self.side.evaluator(self.learner.policy)


@pytest.fixture
def training():
    return Training


@pytest.fixture
def studies():
    return STUDIES


@pytest.fixture
def hidden_sum():
    return f"{STUDIES / 'hidden_sum.py'}:HiddenSum"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
