"""Pooled critics and mixers, defaults that shrink, and starting from a run of another size."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from swarm import generator
from swarm.experiments import resume, train
from swarm.experiments.config.layers import merge
from swarm.experiments.config.settings import Settings
from swarm.experiments.runs.folder import Run
from swarm.experiments.training.plan import make_plan
from swarm.experiments.training.trainer import Trainer
from swarm.learners import MADDPG
from swarm.learners.catalog import LEARNERS
from swarm.learners.common.critics import Critic
from swarm.learners.marl.qmix import PooledQMixer
from swarm.learners.memory.sizes import total
from swarm.scenarios import make

POOLING = ["mappo", "maddpg", "qmix", "commnet", "masac"]
SMALL = {"worlds": 4, "buffer_size": 256, "updates": 2, "batch_size": 4}


def plan_of(learner, robots, **settings):
    scenario = {"name": "aggregation", "robots": robots, "arena": 0.474 * robots**0.5}
    return make_plan(Settings.parse(merge({"scenario": scenario, "learner": learner}, settings)))


def small(learner, robots, **options):
    own = {name: value for name, value in SMALL.items() if hasattr(LEARNERS[learner], name)}
    scenario = {"robots": robots, "horizon": 8}
    return {"episodes": 2, "scenario": scenario, "learner": own | {"encoder": "mean"} | options}


def randn(*shape):
    return torch.randn(shape, generator=generator(*shape))


@pytest.mark.parametrize("learner", POOLING[:4])
def test_a_thousand_robots_get_defaults_whose_estimate_is_under_three_gigabytes(learner):
    trainers = {robots: Trainer(plan_of(learner, robots)) for robots in (20, 1000)}
    assert total(trainers[1000].needs) < 3e9
    few, many = (trainer.critics["robots"].weights.shape for trainer in trainers.values())
    assert few == many


def test_only_defaults_shrink_and_only_for_large_teams():
    def sizes(robots, **settings):
        recipe = plan_of("qmix", robots, **settings).recipes["robots"]
        return recipe.pooling, recipe.worlds, recipe.batch_size, recipe.buffer_size

    assert sizes(16) == ("none", 128, 64, 100_000)
    assert sizes(17) == ("mean", 128, 64, 100_000)
    assert sizes(1000) == ("mean", 16, 8, 6250)
    assert sizes(1000, **{"learner.replay": 70_000, "learner.worlds": 128}) == (
        "mean",
        128,
        8,
        70_000,
    )
    assert sizes(1000, format=1) == ("none", 128, 64, 100_000)


def pooled_critic(agents):
    env = make("aggregation", 2, robots=agents)
    spec, recipe = env.teams["robots"], MADDPG(pooling="mean")
    critic = Critic(recipe.new_policy(spec, 0).network, recipe, spec.layout, action_size=3)
    weights = critic.initial(generator(0))
    view = env.reset()["robots"]
    return lambda features, alive=view.alive, action=None: critic(
        weights, features, replace(view, alive=alive), action
    )


def test_a_pooled_critic_sees_the_living_teammates_in_any_order():
    features, order = randn(2, 5, 15), torch.tensor([3, 0, 4, 1, 2])
    five, four = pooled_critic(5), pooled_critic(4)
    assert_close(five(features[:, order]), five(features)[:, order])
    assert_close(five(features, (torch.arange(5) < 4).expand(2, 5))[:, :4], four(features[:, :4]))
    assert not five(features)[:, :4].allclose(four(features[:, :4]), atol=1e-4)


def test_an_agents_new_action_meets_its_teammates_old_ones():
    critic, features, new = pooled_critic(4), randn(2, 4, 15), randn(2, 4, 3)
    for agent in range(4):
        changed = features.clone()
        changed[:, agent, :3] = new[:, agent]
        assert_close(critic(features, action=new)[:, agent], critic(changed)[:, agent])


def test_the_pooled_mixer_is_monotonic_and_ignores_order_and_the_dead():
    mixer, q = PooledQMixer(3), randn(50, 6).requires_grad_()
    agents = torch.cat([(torch.arange(6) < 5).expand(50, 6)[..., None], randn(50, 6, 3)], -1)
    total_q = mixer(q, agents.flatten(1))
    (gradient,) = torch.autograd.grad(total_q.sum(), q)
    assert (gradient[:, :5] > 0).all() and not gradient[:, 5].any()
    assert_close(mixer(q[:, :5].flip(1), agents[:, :5].flip(1).flatten(1)), total_q)


@pytest.mark.parametrize("learner", POOLING)
@pytest.mark.parametrize("robots", [5, 30])
def test_init_carries_actor_and_critic_to_another_size(learner, robots):
    first = Run(train("rendezvous", learner, steps=100, options=small(learner, 20), progress=False))
    named = {"scenario": "rendezvous", "learner": learner}
    fresh, carried = (
        Trainer(make_plan(Settings.parse(merge(named, small(learner, robots), start))))
        for start in ({"learner.pooling": "mean"}, {"init": str(first.path)})
    )
    stored = first.critic("agents")
    assert carried.policies[0].weights.equal(first.policies()["agents"].weights)
    assert_close(carried.critics["agents"].tree()["moments"], stored.tree()["moments"])
    assert carried.critics["agents"].weights.equal(stored.weights)
    assert not fresh.critics["agents"].weights.equal(stored.weights)
    carried.improve()
    assert carried.policies[0].weights.isfinite().all()


def test_a_critic_that_does_not_fit_starts_anew_and_says_so(caplog):
    first = train("rendezvous", "mappo", steps=1, options=small("mappo", 4), progress=False)
    train("rendezvous", "mappo", steps=1, options=small("mappo", 6), init=first, progress=False)
    assert "starts anew" in caplog.text and "pooling=mean" in caplog.text


def test_a_run_keeps_its_own_copy_of_the_critic_that_it_starts_from():
    given = {"steps": 1, "options": small("mappo", 20), "progress": False}
    first = train("rendezvous", "mappo", **given)
    second = Run(train("rendezvous", "mappo", init=first, **given))
    expected = second.critic("agents").weights
    for folder in (first, second.path / "policies", second.path / "critics"):
        shutil.rmtree(folder)
    Path(second.path, "checkpoint.safetensors").unlink()  # as if it was killed before it began
    resume(second.path, progress=False)
    assert second.critic("agents").weights.equal(expected)
