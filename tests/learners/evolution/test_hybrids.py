"""Evolution beside gradients, and after them."""

import pytest
import torch

from swarm import Noise, UsageError
from swarm.agents import load_policy
from swarm.experiments import train

BRIEF = {"scenario.horizon": 8, "episodes": 2}
ONE_WALKER = {"scenario.agents": 1}


def trained(learner):
    options = BRIEF | {"learner.hidden": "12,6", "learner.worlds": 4, "learner.updates": 2}
    return train("predator_prey", learner, steps=200, options=options, progress=False)


@pytest.mark.parametrize("source", ["maddpg", "idqn"])
def test_cma_starts_where_gradients_stopped_and_tunes_only_the_last_layer(training, source):
    folder = trained(source)
    settings = BRIEF | {"init": str(folder)}
    run = training("predator_prey", "cma-es", settings, trainable="last", population=8)
    before = load_policy(folder)
    view = run.arena.match.env.reset(torch.arange(50))["predators"]

    def actions(policy):
        return policy.act(view, None, Noise(view.seed, view.step))[0]

    assert torch.equal(actions(run.learner.policy), actions(before))
    after = run.improve(2).learner.policy
    changed, last = after.weights != before.weights, (6 + 1) * before.network.outputs
    assert changed[-last:].all()
    assert not changed[:-last].any()
    assert torch.equal(after.normaliser.moments, before.normaliser.moments)
    assert not torch.equal(actions(after), actions(before))


def test_another_network_is_refused_with_both_shapes(training):
    settings = {"init": str(trained("idqn"))}
    with pytest.raises(UsageError, match=r"\(12, 6\).*\(8,\)"):
        training("predator_prey", "cma-es", settings, hidden=8)
    with pytest.raises(UsageError, match=r"\(12, 6\).*discrete.*\(64, 64\).*continuous"):
        training("predator_prey", "maddpg", settings, hidden="64,64")


def test_every_step_of_the_population_reaches_the_replay(training, hidden_sum):
    run = training(hidden_sum, "cem-rl", population=4, episodes=2, rollout_length=5).improve()
    assert len(run.learner.ddpg.replay) * 5 == run.trainer.steps == 4 * 2 * 10


def test_each_cem_rl_candidate_has_an_adam_of_its_own(training, hidden_sum):
    run = training(hidden_sum, "cem-rl", population=6, episodes=2, updates=4).improve(3)
    assert run.learner.ddpg.critic_adam.updates == 2 * 3 * 4
    assert run.learner.ddpg.actor_adam.updates == 4


@pytest.mark.parametrize("name", ["cem-rl", "erl"])
def test_the_gradients_are_what_makes_it_quick(training, hidden_sum, name):
    options = {"hidden": "32", "critic_hidden": "32,32", "batch_size": 32}
    guided = training(hidden_sum, name, ONE_WALKER, **options)
    unguided = training(hidden_sum, name, ONE_WALKER, **options, lr=1e-9, updates=1)
    scores = [run.improve(8).figures()["score"] for run in (guided, unguided)]
    assert scores[0] > 0.8
    assert scores[1] < 0.6
