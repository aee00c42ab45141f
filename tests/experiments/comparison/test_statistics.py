import numpy as np
import pytest
from scipy import stats

from swarm.experiments.reporting import statistics
from swarm.experiments.reporting.episode_noise import Sample, resampled_means


def coverage(estimate, truth):
    return np.mean((estimate.low <= truth) & (truth <= estimate.high))


def test_the_interquartile_mean_ignores_the_outer_quarters():
    strata = [np.array([-100.0, 1, 2, 50]), np.array([3.0, 6, -7, 900])]
    assert statistics.interquartile_mean(strata).value == 3


def test_one_run_has_no_interval():
    assert f"{statistics.interquartile_mean([np.array([0.5])]):.1f}" == "0.5"


def test_runs_are_resampled_within_their_scenario():
    estimate = statistics.interquartile_mean([np.zeros(5), np.ones(5)])
    assert (estimate.low, estimate.high) == (0.5, 0.5)


@pytest.mark.parametrize("law", [stats.norm(), stats.lognorm(1)], ids=["normal", "skewed"])
@pytest.mark.parametrize(("seeds", "scenarios"), [(5, 1), (10, 1), (5, 3)])
def test_intervals_of_the_interquartile_mean_cover_it(law, seeds, scenarios):
    truth = law.expect(lb=law.ppf(0.25), ub=law.ppf(0.75), conditional=True)
    studies = law.rvs((scenarios, 500, seeds), random_state=0)
    covered = coverage(statistics.interquartile_mean(list(studies)), truth)
    print(f"coverage {covered:.3f}")
    assert 0.91 <= covered <= 0.98


def test_with_three_seeds_they_do_not_hence_the_warning():
    studies = np.random.default_rng(0).normal(size=(500, 3))
    assert coverage(statistics.interquartile_mean([studies]), 0) < 0.8
    assert statistics.ENOUGH_SEEDS > 3


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_intervals_of_the_probability_of_improvement_cover_it(shift):
    studies = np.random.default_rng(0).normal(size=(300, 2, 5))
    truth = stats.norm.cdf(shift / 2**0.5)
    estimates = [statistics.improvement([a + shift], [b]) for a, b in studies]
    covered = np.mean([coverage(estimate, truth) for estimate in estimates])
    print(f"coverage {covered:.3f}")
    assert covered >= 0.92
    assert np.mean([estimate.high - estimate.low for estimate in estimates]) < 0.62


def test_improvement_counts_pairs_and_ties_by_half():
    first, second = [np.array([1.0, 3]), np.array([9.0])], [np.array([1.0, 2]), np.array([0.0])]
    assert statistics.improvement(first, second).value == (2.5 / 4 + 1) / 2


def test_a_profile_is_the_share_above():
    profile = statistics.profile([np.array([0.0, 1, 2, 3])], np.array([-1, 1, 2.5, 3]))
    assert profile.value.tolist() == [1, 0.5, 0.25, 0]


def test_the_p_value_is_the_exact_one_of_mann_and_whitney():
    for a, b in np.random.default_rng(0).normal(size=(5, 2, 5)):
        exact = stats.mannwhitneyu(a + 1, b, method="exact").pvalue
        assert statistics.p_value([a + 1], [b]) == pytest.approx(exact)
    assert statistics.p_value([np.ones(5)], [np.ones(5)]) == 1


def test_like_learners_are_seldom_found_to_differ_and_unlike_ones_mostly():
    studies = np.random.default_rng(0).normal(size=(200, 2, 2, 4))  # two scenarios, four seeds

    def found(shift):
        return np.mean([statistics.p_value(a + shift, b) <= 0.05 for a, b in studies])

    assert found(0) <= 0.07
    assert found(2) > 0.8


def test_holm():
    assert statistics.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_seeds_needed():
    assert statistics.seeds_needed(pairs=1, scenarios=1) == 4  # 2/70 < 0.05 < 2/20
    assert statistics.seeds_needed(pairs=10, scenarios=1) == 6


@pytest.mark.parametrize("seed_spread", [0.02, 0.2])
def test_intervals_cover_the_noise_of_episodes_that_all_runs_share(seed_spread):
    rng, episodes = np.random.default_rng(0), 64
    with_episodes, seeds_alone = [], []
    for _ in range(300):
        difficulty = rng.normal(size=episodes)
        skill = rng.normal(0, seed_spread, (5, 1))
        returns = skill - difficulty + rng.normal(0, 0.3, (5, episodes))
        resampled = np.stack([resampled_means(run) for run in returns], -1)
        sample = Sample([returns.mean(1)], [resampled])
        with_episodes.append(coverage(sample.estimate, 0))
        seeds_alone.append(coverage(sample.over_seeds, 0))
    print(f"coverage {np.mean(with_episodes):.3f}, of the seeds alone {np.mean(seeds_alone):.3f}")
    assert 0.91 <= np.mean(with_episodes) <= 0.985
    assert np.mean(seeds_alone) < 0.9
