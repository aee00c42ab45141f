"""Small games whose answers are known, each beside a learner that must miss them."""

import statistics
from dataclasses import dataclass, replace

import pytest
import torch
from torch.testing import assert_close

from swarm import Outcome, Scenario
from swarm.core.noise import episode_seeds
from swarm.scenarios.games.deep_sea import DeepSea
from swarm.scenarios.games.game import TEAM, seated, table

SEEDS = range(3)
UNIFORM = {"epsilon": 1, "td_lambda": 0, "scale_rewards": False, "hidden": (32,)}


def team_values(run, game):
    """`[first, second]` the two-step game's value of each joint action."""
    view = run.first_view(worlds=4)
    state = torch.eye(3)[game].expand(4, 3)
    view = replace(view, observation=state[:, None].expand(4, 2, 3))
    values, _ = run.learner.policy.outputs(view, None)
    joint = torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]])
    learner, taken = run.learner, values.gather(-1, joint[..., None])
    mixer_weights = learner.weights.split(learner.weight_layout.sizes)[-1]
    state = learner.preprocessor.state_normaliser(state) if learner.uses_state else state
    return learner.mixer(mixer_weights, taken, state).view(2, 2)


@pytest.mark.headline
@pytest.mark.parametrize(
    ("name", "start", "risky", "within", "earns"),
    [
        ("qmix", [6.93, 7.92], [[0.0, 1], [1, 8]], 0.2, 8),
        ("vdn", [6.93, 6.435], [[-1.5, 2.5], [2.5, 6.5]], 0.5, 7),
    ],
)
def test_the_two_step_game(trial, name, start, risky, within, earns):
    options = UNIFORM | {
        "gamma": 0.99,
        "rollout_length": 2,
        "batch_size": 128,
        "tau": 0.1,
        "lr": 0.01,
    }
    run = trial("two_step", name, lr_half_life=2000, **options).train(10_000)
    expected = [[[value] * 2 for value in start], [[7.0] * 2] * 2, risky]
    learned = torch.stack([team_values(run, game) for game in range(3)])
    print(name, learned.tolist())
    assert_close(learned, torch.tensor(expected), atol=within, rtol=0)
    assert run.mean_return() == earns


def test_only_leniency_climbs_to_the_best_joint_action(trial):
    def returns(name):
        options = {"rollout_length": 1, "worlds": 128, "hidden": (16,), "lr": 0.01, "updates": 2}
        options |= {"batch_size": 128, "exploration_steps": 8000, "buffer_size": 4000}
        runs = (trial("climbing", name, seed, **options).train(10_000) for seed in range(5))
        return [run.mean_return(torch.arange(1)) for run in runs]

    lenient, plain = returns("lenient-dqn"), returns("idqn")
    print(lenient, plain)
    assert lenient.count(11) >= 4 and max(plain) <= 7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps"),
    [pytest.param("dial", 400_000, marks=pytest.mark.headline), ("rial", 800_000)],
)
def test_the_switch_riddle_is_solved_by_talking(trial, name, steps):
    options = {"ids": True, "gamma": 1, "hidden": (32, 32), "rollout_length": 6, "worlds": 256}
    options |= {"batch_size": 128, "updates": 4, "buffer_size": 5000, "lr": 3e-3, "tau": 0.05}
    orders, best, silent = torch.arange(729), 540 / 729, 0.53
    runs = [trial("switch_riddle", name, seed, **options) for seed in SEEDS]
    talking = [run.train_to(0.95 * best, steps, orders).mean_return(orders) for run in runs]
    muted = [run.mean_return(orders, mute=True) for run in runs]
    print(name, talking, muted, [run.arena.steps for run in runs])
    assert statistics.median(talking) >= 0.95 * best
    assert max(muted) <= silent


@pytest.mark.slow
@pytest.mark.headline
def test_the_levers_are_shared_out_by_talking(trial):
    options = {"rollout_length": 1, "worlds": 1024, "minibatches": 4}
    run = trial("levers", "commnet", **options).train_to(0.83, 2_000_000)
    control = trial("levers", "mappo", **options).train(run.arena.steps)
    games = episode_seeds(20_000, "final")
    talking, muted = run.mean_return(games), run.mean_return(games, mute=True)
    print(talking, muted, control.mean_return(games), run.arena.steps)
    assert talking >= 0.8
    assert max(muted, control.mean_return(games)) <= 0.648 + 0.005  # the best in silence


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "finds"),
    [("bootstrapped-dqn", {}, True), ("idqn", {"bonus": "counts"}, True), ("idqn", {}, False)],
)
def test_only_directed_exploration_reaches_the_bottom_of_the_sea(trial, name, options, finds):
    one, runs = torch.arange(1), [trial(DeepSea(size=20), name, s, **options) for s in SEEDS]
    returns = [run.train_to(0.9, 20_000 * 20, one).mean_return(one) for run in runs]
    print(name, options, returns, [run.arena.steps // 20 for run in runs])
    assert statistics.median(returns) == pytest.approx(0.99 if finds else 0, abs=0.011)


@dataclass(frozen=True)
class Lottery(Scenario):
    """The second step pays 4 one time in four, and otherwise -2."""

    def stage(self):
        return table(("player",), 1)

    def spawn(self, world):
        return seated(world)

    def observe(self, world):
        return {TEAM: world.step[:, None, None].float()}

    def resolve(self, before, after):
        prize = 6.0 * (after.noise.uniform("draw", 1) < 0.25) - 2
        return Outcome(after, {TEAM: prize * (after.step == 2)[:, None]}, after.step == 2)


@pytest.mark.parametrize("name", ["c51", "rainbow", "qr-dqn"])
def test_a_distributional_head_recovers_two_points(trial, name):
    options = {"hidden": (16,), "gamma": 0.5, "n_step": 1, "scale_rewards": False}
    options |= {"rollout_length": 2, "batch_size": 64, "tau": 0.2, "lr": 0.03, "lr_half_life": 2000}
    options |= {"atoms": 20} if name == "qr-dqn" else {"atoms": 11, "v_max": 5}
    run = trial(Lottery(), name, **options).train(16_000)
    rows = run.learner.policy.rows(run.first_view(), None)[0].flatten()
    head = run.learner.network.head
    # From the first step the return is half the prize. Their mean, -0.25, never happens.
    values, probs = (rows, 1 / 20) if name == "qr-dqn" else (head.atoms(), rows.softmax(0))
    shares = [(probs * ((values - point).abs() < 0.3)).sum().item() for point in (-1, 2)]
    print(name, shares)
    assert shares == pytest.approx([0.75, 0.25], abs=0.06)
