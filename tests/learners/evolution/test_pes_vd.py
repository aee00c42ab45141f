"""PES-VD on a reward that is a hidden sum of a term for each agent."""

import statistics

import pytest
import torch

from swarm import UsageError
from swarm.core.noise import episode_seeds


class Terms:
    """An Observer of the heads' outputs beside the true terms."""

    def __init__(self, run):
        self.heads, self.scenario = run.learner.heads, run.arena.match.env.scenario
        self.learned, self.true = [], []

    def see(self, step, running):
        self.learned.append(self.heads(step))
        self.true.append(self.scenario.terms(step.reached.observation))


def unexplained(run):
    """`[agent]` the share of its term's variance that a head misses, a constant aside."""
    terms, learner = Terms(run), run.learner
    candidates = learner.policy.with_weights(learner.strategy.ask().weights())
    run.arena.match.play(candidates, episode_seeds(4 * learner.options.population, "test"), terms)
    learned, true = torch.cat(terms.learned), torch.cat(terms.true)
    return (learned - true).var(0) / true.var(0)


@pytest.mark.headline
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))]
)
@pytest.mark.parametrize(
    ("options", "recovered"), [({}, 0.7), ({"head_updates": 128, "episodes": 8}, 0.9)]
)
def test_the_heads_recover_the_hidden_terms(training, hidden_sum, options, recovered, seed):
    run = training(hidden_sum, "pes-vd", seed=seed, population=64, **options).improve(15)
    worst = 1 - unexplained(run).max().item()
    print(options, seed, worst)
    assert worst > recovered


def test_a_shared_head_explains_more_where_the_agents_terms_are_alike(training):
    def explained(sharing):
        run = training("clearing", "pes-vd", population=32, episodes=2, head_sharing=sharing)
        return statistics.mean(run.improve(1).side.report["explained"] for _ in range(8))

    assert explained("role") > max(explained("none"), 0) + 0.2


def test_idle_heads_recover_nothing(training, hidden_sum):
    assert unexplained(training(hidden_sum, "pes-vd", head_updates=0).improve(2)).min() > 0.99


def test_with_idle_heads_it_is_openai_es_with_separate_weights(training, hidden_sum):
    plain = training(hidden_sum, "openai-es", sharing="none", population=16)
    idle = training(hidden_sum, "pes-vd", head_updates=0, population=16)
    torch.testing.assert_close(*(run.improve(3).learner.policy.weights for run in (plain, idle)))


@pytest.mark.parametrize(
    "switch", [{"sharing": "team"}, {"control": "centralized"}, {"control": "grouped"}]
)
def test_it_needs_separate_weights(training, hidden_sum, switch):
    with pytest.raises(UsageError, match="needs --sharing none"):
        training(hidden_sum, "pes-vd", **switch)
