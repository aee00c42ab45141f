"""The strategies on functions with known answers."""

import pickle
import statistics

import numpy as np
import pytest
import torch

from swarm import UsageError
from swarm.core.noise import generator
from swarm.core.options import configure
from swarm.io.storage import load_tree, save_tree
from swarm.learners.catalog import LEARNERS
from swarm.learners.common.ranking import by_rank, centred_ranks, failures_last
from swarm.learners.common.sampling import Directions, Mirrored


def sphere(x):
    return x.square().sum(-1)


def ellipsoid(x, condition=1e6):
    return (condition ** torch.linspace(0, 1, x.shape[-1]) * x.square()).sum(-1)


def mild_ellipsoid(x):
    return ellipsoid(x, 100)


def rosenbrock(x):
    """Moved so that its usual start, zero, is at ones."""
    x = x - 1
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(-1)


def search(name, seed=0, size=10, **options):
    return configure(LEARNERS[name], {"sigma": 0.5} | options).strategy(torch.ones(size), seed)


def candidates(strategy):
    asked = strategy.ask()
    return asked if isinstance(asked, torch.Tensor) else asked.weights()


def advance(strategy, generations, cost=sphere):
    for _ in range(generations):
        strategy.tell(-cost(candidates(strategy)))
    return strategy.mean


def evaluations(strategy, cost, target, limit):
    """How many it takes to bring the mean's cost below `target`; past `limit` it gives up."""
    count = 0
    while not cost(strategy.mean) < target and count <= limit:
        tried = candidates(strategy)
        strategy.tell(-cost(tried))
        count += len(tried)
    return count


SHRINKING = {"population": 40, "sigma_decay": 0.95}
FEW = {"population": 20, "parents": 5}
# Options, and the evaluations allowed to reach 1e-4 on the sphere and the mild ellipsoid.
CASES = [
    ("openai-es", {"population": 20, "sigma": 0.1, "lr": 0.02}, 3500, 12_000),
    ("cma-es", {"population": 10}, 800, 1300),
    ("one-plus-one", {}, 1000, 5500),
    ("mu-lambda", FEW, 900, 24_000),
    ("mu-lambda", FEW | {"selection": "plus"}, 1200, 24_000),
    ("mu-lambda", FEW | {"recombination": "discrete"}, 1400, 11_000),
    ("mu-lambda", FEW | {"recombination": "none"}, 1700, 11_000),
    ("snes", {"population": 10}, 1000, 1300),
    ("pepg", {"population": 20, "lr": 0.02}, 3600, 5000),
    ("ses", SHRINKING, 4000, 5500),
    ("ga", SHRINKING, 4000, 5500),
    ("cem", {"population": 40}, 3300, 4600),
]
NAMES = sorted({name for name, *_ in CASES})


@pytest.mark.parametrize(("name", "options", "on_sphere", "on_ellipsoid"), CASES)
def test_it_solves_two_functions_in_time(name, options, on_sphere, on_ellipsoid):
    for cost, limit in [(sphere, on_sphere), (mild_ellipsoid, on_ellipsoid)]:
        counts = [
            evaluations(search(name, seed, **options), cost, 1e-4, limit) for seed in range(3)
        ]
        assert statistics.median(counts) <= limit


@pytest.mark.headline
@pytest.mark.parametrize(("cost", "usual"), [(sphere, 1360), (ellipsoid, 3980), (rosenbrock, 4780)])
def test_cma_takes_as_long_as_plain_pycma(cost, usual):
    searches = (search("cma-es", seed, population=10) for seed in range(5))
    count = statistics.median(evaluations(one, cost, 1e-8, 2 * usual) for one in searches)
    assert count == pytest.approx(usual, rel=0.25)


@pytest.mark.parametrize("name", NAMES)
def test_fitness_that_means_nothing_solves_nothing(name):
    rng = generator("control")
    assert sphere(advance(search(name), 30, lambda x: torch.rand(len(x), generator=rng))) > 1


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("value", [0.0, 3.7, -torch.inf])
def test_equal_fitnesses_move_nothing(name, value):
    strategy = search(name)
    before = advance(strategy, 2)  # so that Adam has momentum
    assert torch.equal(advance(strategy, 3, lambda x: torch.full((len(x),), -value)), before)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
def test_a_failed_candidate_counts_as_the_worst(name, bad):
    failing, poor = search(name), search(name)
    for strategy, last in [(failing, bad), (poor, -1e9)]:
        fitness = -sphere(candidates(strategy))
        fitness[-1] = last
        strategy.tell(failures_last(fitness))
    assert torch.equal(failing.mean, poor.mean)


@pytest.mark.headline
@pytest.mark.parametrize("orthogonal", [False, True])
def test_the_openai_estimate_is_the_gradient(orthogonal):
    strategy = search("openai-es", population=8000, sigma=0.01, orthogonal=orthogonal)
    strategy.mean = torch.linspace(0, 2, 10)
    point = strategy.mean.clone().requires_grad_()
    (exact,) = torch.autograd.grad(rosenbrock(point), point)
    values = rosenbrock(candidates(strategy))
    error = (strategy.gradient(values) - exact).norm() / exact.norm()
    assert error < (0.03 if orthogonal else 0.1)
    assert torch.cosine_similarity(strategy.gradient(centred_ranks(values)), exact, 0) > 0.99


def test_each_block_follows_its_own_utility():
    strategy = search("openai-es", size=6)
    utility = torch.randn(2, 128, generator=generator("utility"))
    first, second = (strategy.gradient(row) for row in utility)
    torch.testing.assert_close(strategy.gradient(utility), torch.cat([first[:3], second[3:]]))


def test_ties_share_their_rank():
    fitness = torch.tensor([5.0, -torch.inf, 5.0, 9.0, 0.0])
    assert centred_ranks(fitness).tolist() == [0.125, -0.5, 0.125, 0.5, -0.25]
    assert by_rank(fitness, torch.tensor([8.0, 4, 2, 1, 0])).tolist() == [3, 0, 3, 8, 1]


def test_the_one_fifth_rule_is_at_rest_when_one_child_in_five_wins():
    strategy = search("one-plus-one")
    strategy.tell(torch.tensor([0.0, 1.0]))
    assert strategy.sigma > 0.5
    for _ in range(4):
        strategy.tell(torch.tensor([1.0, 0.0]))
    assert strategy.sigma == pytest.approx(0.5)


@pytest.mark.parametrize("selection", ["plus", "comma"])
def test_only_plus_selection_keeps_a_perfect_parent(selection):
    strategy = search("mu-lambda", parents=1, selection=selection)
    kept = torch.equal(advance(strategy, 2, lambda x: sphere(x - 1)), torch.ones(10))
    assert kept == (selection == "plus")


@pytest.mark.parametrize("name", ["snes", "pepg", "cem"])
def test_step_sizes_shrink_where_the_function_is_steep(name):
    strategy = search(name)
    advance(strategy, 30, lambda x: (x[:, 0] - 1).square())
    assert strategy.sigma[0] < strategy.sigma[1:].min() / 2


def test_pepg_changes_a_step_size_by_a_fifth_at_most():
    strategy = search("pepg", sigma_lr=100)
    advance(strategy, 1, lambda x: sphere(x - 1))
    assert strategy.sigma.min() == pytest.approx(0.4)


def test_orthogonal_directions_keep_their_lengths():
    plain, turned = Directions(1, 12, 8)(0), Directions(1, 12, 8, orthogonal=True)(0)
    for block in (slice(0, 8), slice(8, 12)):
        lengths = sphere(plain[block])
        torch.testing.assert_close(turned[block] @ turned[block].T, lengths.diag())


@pytest.mark.parametrize("orthogonal", [False, True])
def test_a_shard_is_its_part_of_the_whole_and_carries_only_the_mean(orthogonal):
    whole = Mirrored(torch.ones(5000), 0.1, Directions(1, 20, 5000, orthogonal), generation=3)
    shards = [whole[start : start + 12] for start in range(0, 40, 12)]
    assert [len(shard) for shard in shards] == [12, 12, 12, 4]
    torch.testing.assert_close(torch.cat([shard.weights() for shard in shards]), whole.weights())
    assert len(pickle.dumps(shards[0])) < whole.mean.nbytes + 1000


@pytest.mark.parametrize("size", [10, 600])
def test_cma_resumes_exactly_and_leaves_the_global_generator_alone(size, tmp_path):
    before = np.random.get_state()[1:3]
    original, restored = (search("cma-es", size=size, population=10) for _ in range(2))
    assert original.full == (size == 10)
    advance(original, 12)
    save_tree(tmp_path / "file", "checkpoint", original.state_dict())
    restored.load_state_dict(load_tree(tmp_path / "file", "checkpoint"))
    assert torch.equal(advance(restored, 3), advance(original, 3))
    np.testing.assert_equal(np.random.get_state()[1:3], before)


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_cma_goes_on_from_its_gaussian_if_a_replay_differs(covariance):
    original, restored = (search("cma-es", seed, covariance=covariance) for seed in (0, 1))
    advance(original, 25, ellipsoid)
    with pytest.warns(UserWarning, match="did not replay exactly"):
        restored.load_state_dict(original.state_dict())
    assert torch.equal(restored.mean, original.mean)
    spreads = [candidates(one).std(0) for one in (original, restored)]
    assert spreads[0][0] > 10 * spreads[0][-1]
    torch.testing.assert_close(*spreads, rtol=0.4, atol=0)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("openai-es", {"population": 7}, "must be even"),
        ("mu-lambda", {"population": 8}, "fewer learner.parents"),
        ("cma-es", {"covariance": "full", "size": 100_000}, "80.0 GB"),
    ],
)
def test_what_cannot_work_is_refused(name, options, cause):
    with pytest.raises(UsageError, match=cause):
        search(name, **options)
