"""Each of these tasks needs one means of teamwork. Scripted controls show that it does."""

from dataclasses import replace

import pytest
import torch

from swarm.core.noise import Noise
from swarm.experiments import evaluate, train
from swarm.scenarios import make
from swarm.scenarios.catalog import named_policies
from swarm.scenarios.teamwork import SCENARIOS

every_scenario = pytest.mark.parametrize("name", SCENARIOS)


def success(play, *arguments, **options):
    return play(*arguments, **options).metrics["success"].mean()


@every_scenario
def test_the_scripted_team_succeeds_on_both_engines_and_a_random_one_does_not(play, name):
    assert success(play, name) >= 0.9
    assert success(play, name, episodes=5, engine="pymunk") >= 0.8
    assert success(play, name, "random") <= 0.05


@every_scenario
def test_all_robots_get_the_same_reward_and_wandering_earns_only_the_change_of_potential(name):
    env, total = make(name, 8), 0
    views, start = env.reset(restart=False), env.world.extras["robots"]
    policies = named_policies(env, "robots")
    for policy in ("scripted", "random") * 3:
        view = views["robots"]
        action, _ = policies[policy].act(view, None, Noise(view.seed, view.step))
        step = env.step({"robots": action})
        views, rewards = step.views, step.rewards["robots"]
        assert (rewards == rewards[:, :1]).all()
        total += rewards
    torch.testing.assert_close(total, env.world.extras["robots"] - start, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "control", "most"),
    [
        ("scouting", "silent", 0.4),
        ("give_way", "neither", 0),
        ("give_way", "both", 0),
        ("joint_passage", "abreast", 0.3),
    ],
)
def test_a_team_without_the_means_fails(play, name, control, most):
    assert success(play, name, control, episodes=400) <= most


def test_nothing_but_a_message_can_tell_the_workers_which_place_is_right():
    """So no silent team does better than one guess among the three places."""
    env = make("scouting", 600)
    world, goal = env.world, env.stage.span("goal").start
    _, counts = world.pose[:, goal, :2].unique(dim=0, return_counts=True)
    assert len(counts) == 3 and counts.min() > 160
    pose = world.pose.clone()
    pose[:, 2:] = pose[:, 2:].roll(1, 0)  # the scout and the places of another world
    pose[:, 2, 1] += 0.3
    seen, other = (env.scenario.observe(w)["robots"] for w in (world, replace(world, pose=pose)))
    assert seen[:, :2].equal(other[:, :2]) and not seen[:, 2].equal(other[:, 2])
    for _ in range(10):  # the scout cannot reach the workers, to push them
        env.step({"robots": torch.tensor([[0.0, 0], [0, 0], [-1, 0]]).expand(600, 3, 2)})
    assert env.world.pose[:, 2, 0].min() > 0.7


def test_a_worker_in_a_wrong_place_ends_the_episode(play):
    played = play("scouting", "silent")
    assert (played.metrics["success"] + played.metrics["wrong"] == 1).all()
    assert played.steps.max() < 20


def trained(scenario, learner, steps, tmp_path, **options):
    out = tmp_path / str(len(list(tmp_path.iterdir())))
    options = {"episodes": 2} | options
    return train(scenario, learner, steps=steps, out=out, options=options, progress=False)


@pytest.mark.slow
def test_commnet_passes_the_silent_bound_unless_it_is_muted(tmp_path):
    run = trained("scouting", "commnet", "70k", tmp_path)
    assert evaluate(run)["success"] > 0.9 and evaluate(run, mute=True)["success"] < 0.4


@pytest.mark.slow
@pytest.mark.parametrize(("learner", "steps"), [("mappo", "400k"), ("openai-es", "2500k")])
def test_only_separate_weights_learn_to_give_way(tmp_path, learner, steps):
    separate, shared = (
        evaluate(trained("give_way", learner, steps, tmp_path, sharing=sharing))["success"]
        for sharing in ("none", "team")
    )
    assert separate > 0.9 and shared < 0.1
