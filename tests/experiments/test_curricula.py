"""Curricula, defaults that fit the task, and scores by sampling."""

import tomllib

import pytest

from swarm import UsageError
from swarm.agents import load_policy
from swarm.experiments import compare, evaluate, resume, train
from swarm.experiments.config.layers import merge
from swarm.experiments.config.settings import Settings
from swarm.experiments.runs.folder import Run
from swarm.experiments.training.plan import make_plan

SMALL = {"episodes": 4, "learner.population": 16, "learner.episodes": 1}
GROWING = [
    {"scenario": {"predators": 2, "prey_speed": 0.1}, "success": 0.3},
    {"scenario": {"prey_speed": 1}, "steps": "4k"},
]


def trained(out, steps, curriculum=GROWING):
    arguments = {"steps": steps, "options": SMALL, "curriculum": curriculum, "progress": False}
    return train("predator_prey", "openai-es", out=out, **arguments)


def stages(run):
    return [row["learner"]["curriculum_stage"] for row in Run(run).metrics()]


def recipe(scenario, learner, **settings):
    plan = make_plan(Settings.parse(merge({"scenario": scenario, "learner": learner}, settings)))
    return next(iter(plan.recipes.values()))


def test_a_run_passes_its_stages_and_resumes_exactly_to_a_larger_budget(tmp_path):
    whole = trained(tmp_path / "whole", "80k")
    assert stages(whole) == sorted(stages(whole)) and {1, 3} <= set(stages(whole))
    cut = trained(tmp_path / "cut", "3k")
    assert stages(cut)[-1] == 1
    resume(cut, steps="80k", progress=False)
    assert load_policy(cut).weights.equal(load_policy(whole).weights)
    assert Run(cut).metrics()[-1]["steps"] == Run(whole).metrics()[-1]["steps"]


def test_a_stage_that_is_not_mastered_lasts_and_the_curve_is_of_the_final_task(tmp_path, caplog):
    hopeless = [{"scenario": {"predators": 1, "horizon": 2}, "success": 0.3}]
    run = trained(tmp_path / "run", "1k", hopeless)
    assert set(stages(run)) == {1} and "ran out in stage 1" in caplog.text
    plain = train("predator_prey", "openai-es", out=tmp_path / "plain", steps=1, options=SMALL)
    assert Run(run).metrics()[0]["return"] == Run(plain).metrics()[0]["return"]
    assert Run(run).metrics()[-1]["return"] < -1  # two steps could not cost so much
    assert load_policy(run).network.spec.agents == 3


def test_a_curriculum_is_a_variant_of_a_study(tmp_path):
    (tmp_path / "study.toml").write_text(
        'scenarios = "predator_prey"\nsteps = 3000\nseeds = 1\nepisodes = 2\n'
        '[learner]\nname = "openai-es"\npopulation = 8\nepisodes = 1\n'
        "[variants.direct]\n"
        "[[variants.staged.curriculum]]\nscenario.prey_speed = 1\nsteps = 1000\n"
    )
    out = compare(config=tmp_path / "study.toml", out=tmp_path / "out", workers=1)
    configs = {run.parent.parent.name: run for run in out.glob("runs/*/*/*/config.toml")}
    assert "curriculum" not in tomllib.loads(configs["direct"].read_text())
    assert stages(configs["staged"].parent)[-1] == 2


@pytest.mark.parametrize(
    ("curriculum", "message"),
    [
        ("medium", r"list of stages.*\[\[curriculum\]\]"),
        ({"steps": 5}, "list of stages"),
        ([{"scenario.robots": 2}], "stage 1 .*say when it ends"),
        ([{"steps": 5}, {"sucess": 0.5}], "stage 2 .*did you mean 'success'"),
        ([{"success": 80}], "less than or equal to 1"),
        ([{"steps": 5, "learner.lr": 1}], "sets only scenario.X"),
        ([{"steps": 5, "scenario": "foraging"}], "cannot name another scenario"),
        ([{"steps": 5, "scenario.robts": 2}], "stage 1 .*did you mean 'robots'"),
        ([{"steps": 5, "scenario.level": "easy"}], "has 11 inputs.*own task 31 inputs"),
    ],
)
def test_a_faulty_curriculum_is_refused_before_training(curriculum, message):
    with pytest.raises(UsageError, match=message):
        recipe("transport", "mappo", curriculum=curriculum, **{"scenario.level": "hard"})


def test_a_stage_at_another_level_gets_that_levels_options():
    given = {"scenario": {"name": "transport", "level": "hard", "shape": "disc"}, "learner": "vdn"}
    stage = {"scenario.level": "medium", "steps": 5}
    (first,) = make_plan(Settings.parse(merge(given, {"curriculum": [stage]}))).stages
    scenario = first.task.scenario()
    assert (scenario.robots, scenario.reward, scenario.shape) == (4, "dense", "disc")


def test_a_stored_run_takes_on_another_level(tmp_path, swarm):
    options = SMALL | {"scenario.level": "medium", "scenario.horizon": 5}
    first = train("transport", "openai-es", out=tmp_path / "first", steps=1, options=options)
    hard = {"scenario.level": "hard"}
    again = train(config=first / "config.toml", out=tmp_path / "again", options=hard)
    stored = Run.open(again).settings.scenario.options
    assert (stored["robots"], stored["reward"], stored["horizon"]) == (8, "sparse", 5)
    assert evaluate(first, options=hard, episodes=2)["return"] == 0 != evaluate(first)["return"]
    assert "scenario.level=hard has inputs=short-range" in swarm("list", "transport")[1]


@pytest.mark.parametrize("learner", ["qmix", "mappo", "maddpg", "openai-es"])
def test_a_released_task_keeps_the_learners_own_defaults(learner):
    long = recipe("transport", learner, steps="100M", **{"scenario.horizon": 900})
    assert long == recipe("transport", learner, steps=10)


def test_defaults_follow_the_horizon_and_the_budget_unless_they_are_given():
    medium = {"scenario.level": "medium", "steps": "4M"}  # of 300 steps
    sparse = medium | {"scenario.reward": "sparse"}
    qmix, mappo = recipe("transport", "qmix", **medium), recipe("transport", "mappo", **sparse)
    assert recipe("transport", "mappo", **medium) == recipe("transport", "mappo")
    assert (qmix.gamma, qmix.exploration_steps, qmix.lr_half_life) == (0.99, 800_000, 2_000_000)
    assert (mappo.rollout_length, mappo.worlds, mappo.gae_lambda) == (64, 64, 0.95)
    assert recipe("transport", "openai-es", **medium).episodes == 1
    given = recipe("transport", "mappo", **sparse, **{"learner.gamma": 0.95, "learner.window": 16})
    assert (given.gamma, given.rollout_length) == (0.95, 16)
    assert recipe("transport", "qmix", **medium, **{"scenario.action_repeat": 3}).gamma == 0.97


def test_fitted_defaults_are_stored_and_do_not_follow_a_later_budget(tmp_path):
    options = {"episodes": 1, "learner.worlds": 2, "learner.buffer_size": 100}
    run = train("give_way", "idqn", out=tmp_path, steps=1, options=options, progress=False)
    stored = Run.open(run).settings
    assert stored.learner.options["gamma"] == 0.97
    later = make_plan(Settings.parse(merge(stored.table(), {"steps": "1G"})))
    assert later.recipes == make_plan(stored).recipes


@pytest.mark.parametrize("learner", ["mappo", "sac", "reinforce"])
def test_a_stochastic_policy_is_scored_by_sampling_on_request(tmp_path, learner):
    options = {"episodes": 8, "learner.worlds": 2, "scenario.horizon": 20}
    greedy, drawn = (
        train("predator_prey", learner, out=tmp_path / name, steps=1, options=options | more)
        for name, more in (("greedy", {}), ("drawn", {"sample": True}))
    )
    assert load_policy(greedy).weights.equal(load_policy(drawn).weights)
    assert Run(greedy).metrics()[-1]["return"] != Run(drawn).metrics()[-1]["return"]
    larger = {"options": {"scenario.predators": 5}, "episodes": 8}
    sampled = evaluate(greedy, sample=True, **larger)
    assert sampled == evaluate(drawn, sample=True, **larger) != evaluate(greedy, **larger)


def test_sampling_needs_a_run_with_a_stochastic_policy(tmp_path):
    run = train("predator_prey", "openai-es", out=tmp_path, steps=1, options=SMALL)
    with pytest.raises(UsageError, match="no stochastic policy"):
        evaluate(run, sample=True)
    with pytest.raises(UsageError, match="needs a run folder"):
        evaluate("predator_prey", "scripted", sample=True)
