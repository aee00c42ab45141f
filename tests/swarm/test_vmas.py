"""VMAS scenarios as an Env."""

from functools import partial

import pytest
import torch
import vmas

from swarm import UsageError
from swarm.bridges.vmas_starts import COPYABLE, SpareStarts, joined
from swarm.core.noise import Noise, derive_seed
from swarm.core.policy import Random
from swarm.experiments import evaluate, train
from swarm.scenarios import make

QUICK = ("balance", "navigation")


def wander(env, views, steps):
    for _ in range(steps):
        view = views["agents"]
        action, _ = Random(env.teams["agents"]).act(view, None, Noise(view.seed, view.step))
        step = env.step({"agents": action})
        views = step.views
        yield step


@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize("name", ["balance", "simple_speaker_listener"])
def test_it_steps_as_vmas_does_alone(name, continuous):
    ours = make(f"vmas:{name}", continuous_actions=continuous)
    view = ours.reset(torch.arange(3), restart=False)["agents"]
    theirs = vmas.make_env(name, 3, continuous_actions=continuous)
    theirs.reset(seed=derive_seed(0, 1, 2) % 2**32)
    for _ in range(3):
        action, _ = Random(ours.teams["agents"]).act(view, None, Noise(view.seed, view.step))
        native = list(action.unbind(1))
        for index, box in enumerate(theirs.action_space if continuous else ()):
            low, high = torch.tensor(box.low), torch.tensor(box.high)
            native[index] = low + (high - low) * (native[index][:, : len(low)] + 1) / 2
        observations, rewards, _, _ = theirs.step(native)
        step = ours.step({"agents": action})
        view = step.views["agents"]
        torch.testing.assert_close(
            step.rewards["agents"], torch.stack(rewards, 1), atol=1e-3, rtol=0
        )
        for index, seen in enumerate(observations):
            torch.testing.assert_close(view.observation[:, index, : seen.shape[1]], seen)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n not in QUICK)) for n in COPYABLE]
)
def test_a_world_that_is_copied_goes_on_as_its_original_does(name):
    construct = partial(vmas.make_env, name, seed=0)
    env, spare = construct(num_envs=3), SpareStarts(construct, 3)
    for _ in range(3):
        env.step(env.get_random_actions())
    spare.restart(env, torch.tensor([2, 0]), torch.tensor([0, 1]))
    for _ in range(3):
        actions = spare.env.get_random_actions()
        ours = joined(env.step([action[[1, 3, 0]] for action in actions])[:2])
        torch.testing.assert_close(ours[[2, 0]], joined(spare.env.step(actions)[:2])[:2])


@pytest.mark.parametrize("name", ["navigation", "simple_push"])
def test_equal_seeds_start_alike_and_global_generators_are_untouched(name):
    before = torch.get_rng_state()
    seen = make(f"vmas:{name}").reset(torch.tensor([4, 9, 4, 9]))["agents"].observation
    assert seen[:2].equal(seen[2:]) and not seen[0].equal(seen[1])
    assert torch.get_rng_state().equal(before)


def test_worlds_restart_alone_and_together_and_saved_ones_go_on_exactly():
    env, other = (make("vmas:dropout", 256, max_steps=20) for _ in range(2))
    steps = list(wander(env, env.reset(), 35))
    early = next(step for step in steps if step.terminated.any())
    assert (early.views["agents"].step == 0).equal(early.terminated)
    assert (steps[19].terminated ^ steps[19].truncated).all() and not steps[18].truncated.any()
    assert not steps[19].reached["agents"].state.equal(steps[19].views["agents"].state)
    assert any(step.terminated.any() for step in steps[20:])

    restored = other.load_state_dict(env.state_dict())
    for one, two in zip(wander(env, steps[-1].views, 10), wander(other, restored, 10), strict=True):
        assert one.views["agents"].state.equal(two.views["agents"].state)


@pytest.mark.parametrize(("lr", "learns"), [(6e-3, True), (1e-9, False)])
def test_a_learner_reaches_its_goals(tmp_path, lr, learns):
    options = {"learner.lr": lr, "scenario.n_agents": 1, "scenario.collisions": False}
    options |= {"scenario.max_steps": 40}
    run = train("vmas:navigation", "ippo", steps="50k", out=tmp_path / "run", options=options)
    assert (evaluate(run)["return"] > 0.7) == learns  # a goal is about 1 away


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("vmas:balanse", {}, "did you mean 'balance'"),
        ("vmas:balance", {"n_agent": 3}, "n_agent.* not used"),
        ("vmas:balance", {"max_steps": "none"}, "max_steps must be at least 1"),
    ],
)
def test_mistakes_are_refused_at_once(name, options, reason):
    with pytest.raises(UsageError, match=reason):
        make(name, **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*vmas.scenarios, *vmas.mpe_scenarios])
def test_every_scenario_plays(name):
    env = make(f"vmas:{name}", 2, max_steps=3)
    *_, last = wander(env, env.reset(), 3)
    assert (last.terminated | last.truncated).all()
