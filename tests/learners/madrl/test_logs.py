"""The figures that learners report for debugging."""

import math

import pytest

PPO = {"policy_loss", "value_loss", "approx_kl", "clip_fraction", "explained_variance", "entropy"}
VALUES = {"td_error", "mean_q", "grad_norm"}
ES = {"fitness", "best_fitness", "fitness_std", "sigma"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, PPO) for name in ("ippo", "mappo", "commnet")),
        *((name, VALUES | {"epsilon"}) for name in ("idqn", "qmix", "c51", "dial", "rial")),
        *((name, VALUES | {"actor_loss", "actor_grad_norm"}) for name in ("maddpg", "td3", "sac")),
        *((name, ES) for name in ("openai-es", "cma-es", "pes-vd", "ga", "nsra-es", "cem-rl")),
    ],
)
def test_it_logs_what_people_debug_with(trial, name, expected):
    report = trial("climbing", name, **({"sigma": 0.25} if expected is ES else {})).train(1).report
    assert expected <= set(report)
    assert all(map(math.isfinite, report.values()))
    assert report.get("sigma", 0.25) == pytest.approx(0.25, rel=0.3)


def test_the_figures_of_q_learning_on_a_game_that_it_has_learned(trial):
    """Under uniform play, two_step's four steps have the team values 6.93, 7.92, 7 and 2.5."""
    options = {"epsilon": 1, "td_lambda": 0, "scale_rewards": False, "gamma": 0.99, "lr": 0.01}
    run = trial("two_step", "qmix", rollout_length=2, batch_size=512, lr_half_life=2000, **options)
    first, last = run.train(1).report, run.train(10_000).report
    assert last["mean_q"] == pytest.approx((6.93 + 7.92 + 7 + 2.5) / 4, abs=0.3)
    assert last["td_error"] < 0.2 < first["td_error"]
    assert last["epsilon"] == 1


def test_the_explained_variance_rises_as_the_critic_learns(trial):
    run = trial("spread", "mappo")
    first, last = run.train(1).report, run.train(60_000).report
    assert first["explained_variance"] < 0.1 and 0.7 < last["explained_variance"] < 1
