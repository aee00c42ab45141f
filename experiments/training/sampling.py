"""A stored run's stochastic policy. Its learner knows how to draw actions; its file does not."""

from pathlib import Path

from swarm.agents.policy import NeuralPolicy
from swarm.core.errors import UsageError
from swarm.core.policy import Policy
from swarm.experiments.runs.folder import Run, is_run
from swarm.experiments.training.plan import make_plan
from swarm.experiments.training.trainer import Trainer
from swarm.io.consent import asking


def sampling_policy(source: object, team: str, policy: Policy) -> Policy:
    """`policy`, which came from the run `source`, drawing its actions as it did in training."""
    if not (isinstance(source, str | Path) and is_run(source) and isinstance(policy, NeuralPolicy)):
        raise UsageError("--sample needs a run folder, whose checkpoint holds the distribution")
    run = Run.open(source)
    with asking(run.path):
        trainer = Trainer(make_plan(run.settings, run.borrowed(), run.borrowed_critic()))
    run.restore(trainer.load_state_dict)
    side = trainer.sides.get(team) or next(iter(trainer.sides.values()))
    sampling = side.acting(policy, sample=True)
    if sampling is policy:
        raise UsageError(f"the learner of {team} in {run.path} has no stochastic policy to sample")
    return sampling
