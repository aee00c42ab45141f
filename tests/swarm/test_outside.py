"""PettingZoo and Gymnasium environments as an Env."""

import sys

import gymnasium
import numpy as np
import pytest
import torch

from swarm import UsageError
from swarm.core.batch import map_tensors
from swarm.core.noise import Noise, episode_seeds
from swarm.core.policy import Random
from swarm.rollout.match import Match
from swarm.scenarios import make
from swarm.scenarios.catalog import Task, named_policies, proper_name

SPREAD, TAG = "pettingzoo:mpe2.simple_spread_v4", "pettingzoo:mpe2.simple_tag_v4"
SPEAKER_LISTENER = "pettingzoo:mpe2.simple_speaker_listener_v4"
AWKWARD = """
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class parallel_env(ParallelEnv):
    "The scout dies at step 2, the latecomer joins at 1, and step 4 ends it. There is no state()."

    possible_agents = ["scout_0", "tank_0", "latecomer"]

    def __init__(self, timeout=True, mixed=False, pay=1.0):
        self.timeout, self.mixed, self.pay = timeout, mixed, pay

    def observation_space(self, agent):
        if agent == "scout_0":
            return spaces.Dict(observation=spaces.Discrete(5), action_mask=spaces.MultiBinary(3))
        return spaces.Tuple([spaces.Box(0, 9, (1,)), spaces.Discrete(2)])

    def action_space(self, agent):
        if agent == "scout_0":
            return spaces.Discrete(3)
        return spaces.Box(2, 4, (2,)) if self.mixed else spaces.MultiDiscrete([2, 2])

    def reset(self, seed=None, options=None):
        np.random.RandomState(seed)  # refuses more than 32 bits
        self.agents, self.clock = self.possible_agents[:2], 0
        return self.observe(), {agent: {} for agent in self.agents}

    def observe(self):
        scout = {"observation": self.clock, "action_mask": np.array([0, 1, 1])}
        return {a: scout if a == "scout_0" else ([self.clock], 1) for a in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents and actions.get("scout_0") != 0
        assert all(self.action_space(a).contains(action) for a, action in actions.items())
        self.clock += 1
        self.agents += ["latecomer"] * (self.clock == 1)
        agents, seen, last = self.agents, self.observe(), self.clock == 4
        dead = {a: (a, self.clock) == ("scout_0", 2) or (last and not self.timeout) for a in agents}
        self.agents = [a for a in agents if not dead[a] and not last]
        infos = {agent: {"is_success": last} for agent in agents}
        return seen, dict.fromkeys(agents, self.pay), dead, dict.fromkeys(agents, last), infos
"""


@pytest.fixture
def awkward(tmp_path):
    (tmp_path / "awkward.py").write_text(AWKWARD)
    return f"pettingzoo:{tmp_path}/awkward.py"


def wander(env, views, steps):
    """Random play: each Step."""
    for _ in range(steps):
        actions = {
            team: Random(env.teams[team]).act(view, None, Noise(view.seed, view.step))[0]
            for team, view in views.items()
        }
        step = env.step(actions)
        views = step.views
        yield step


def test_unequal_spaces_masks_and_a_missing_state(awkward):
    env = make(awkward, radio=True)
    spec, view = env.teams["agents"], env.reset()["agents"]
    assert (spec.roles, spec.choices) == (("scout", "tank", "latecomer"), (3, 4, 4))
    assert view.observation.tolist() == [[[1, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 0]]]
    assert view.state.tolist() == [[1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0]]
    assert view.legal.tolist() == [[[0, 1, 1, 0], [1, 1, 1, 1], [1, 1, 1, 1]]]
    assert view.neighbours.tolist() == [[[1, -1], [-1, 0], [-1, -1]]]


@pytest.mark.parametrize("timeout", [True, False])
def test_agents_come_and_go_and_a_time_limit_is_no_ending(awkward, timeout):
    env = make(awkward, timeout=str(timeout).lower())
    steps = list(wander(env, env.reset(), 4))
    alive = [step.reached["agents"].alive[0].tolist() for step in steps]
    assert alive == [[1, 1, 1], [0, 1, 1], [0, 1, 1], [0, timeout, timeout]]
    assert sum(step.rewards["agents"] for step in steps).tolist() == [[2, 4, 4]]
    assert [step.truncated.item() for step in steps] == [False] * 3 + [timeout]
    assert [step.terminated.item() for step in steps] == [False] * 3 + [not timeout]
    assert [step.metrics["success"].item() for step in steps] == [0, 0, 0, 1]
    reached, fresh = steps[-1].reached["agents"], steps[-1].views["agents"]
    assert (reached.observation[0, 1, 0], fresh.observation[0, 1, 0]) == (4, 0)
    assert (reached.step, fresh.step) == (4, 0) and reached.seed != fresh.seed


def test_a_team_of_discrete_and_continuous_agents_takes_commands(awkward):
    env = make(awkward, worlds=8, mixed=True)
    assert (env.teams["agents"].commands, env.teams["agents"].choices) == ((3, 2, 2), (0, 0, 0))
    assert sum(step.truncated.sum() for step in wander(env, env.reset(), 8)) == 16


def test_a_module_in_the_working_folder_is_found(awkward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", sys.path.copy())
    assert make("pettingzoo:awkward").teams == make("pettingzoo:awkward.py").teams
    assert proper_name("pettingzoo:awkward.py") == awkward


def test_a_reward_that_is_not_a_number_is_named(awkward):
    env = make(awkward, pay=float("nan"))
    with pytest.raises(UsageError, match="reward that holds NaN"):
        next(wander(env, env.reset(), 1))


@pytest.mark.parametrize("kind", ["continuous", "discrete"])
@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [
        ("spread", SPREAD, {}),
        ("speaker_listener", SPEAKER_LISTENER, {}),
        ("tag", TAG, {"teams": "adversary,agent"}),
    ],
)
def test_mpe2_comes_in_with_the_layout_of_our_own_mpe_tasks(ours, theirs, options, kind):
    def layout(env):
        actions = "commands" if kind == "continuous" else "choices"
        return [(s.name, s.roles, s.observation_size, getattr(s, actions)) for s in env.values()]

    assert layout(Task(theirs, options).for_actions(kind)().teams) == layout(make(ours).teams)


def test_a_policy_for_our_speaker_listener_does_as_well_on_mpe2():
    match = Match(Task(SPEAKER_LISTENER).for_actions("continuous"), "agents", {})
    policies, seeds = named_policies(make("speaker_listener"), "agents"), episode_seeds(24, "test")
    assert match.play(policies["scripted"], seeds).returns.mean() > -9
    assert match.play(policies["deaf"], seeds).returns.mean() < -10


def test_a_switch_that_the_user_set_is_kept():
    task = Task(SPREAD, {"Continuous-Actions": "false"}).for_actions("continuous")
    assert task().teams["agents"].choices == (5, 5, 5)
    assert Task("spread").for_actions("discrete") == Task("spread")
    assert Task("gym:CartPole-v1").for_actions("continuous") == Task("gym:CartPole-v1")


def test_typed_options_reach_the_constructor():
    task = Task(SPREAD, {"n": "2", "max-cycles": "3e0", "radius": "None"}).resolved()
    assert task == task.resolved() and list(task.options) == ["N", "max_cycles", "radius"]
    episodes = Match(task, "agents", {}).play(Random(task().teams["agents"]), torch.arange(2))
    assert (episodes.returns.shape, episodes.steps.tolist()) == ((2, 2), [3, 3])
    assert make("gym:frozenlake", map_name="8x8").teams["agents"].observation_size == 64


def test_gymnasium_steps_as_it_does_alone():
    alone, env = gymnasium.make("Pendulum-v1"), make("gym:pendulum-v1")
    alone.reset(seed=7)
    env.reset(torch.tensor([7]))
    observation, reward, *_ = alone.step(np.float32([1.0]))  # half of its bound of 2
    step = env.step({"agents": torch.full((1, 1, 1), 0.5)})
    assert step.views["agents"].observation[0, 0].tolist() == observation.tolist()
    assert step.rewards["agents"].item() == pytest.approx(reward)


def test_a_mask_in_the_info_is_used():
    _, info = gymnasium.make(proper_name("gym:Taxi")[4:]).reset(seed=3)
    view = make("gym:Taxi").reset(torch.tensor([3]))["agents"]
    assert view.legal[0, 0].tolist() == info["action_mask"].tolist() != [1] * 6


def test_an_endless_episode_is_cut():
    env = make("gym:CliffWalking", step_limit="5")
    steps = [env.step({"agents": torch.zeros(1, 1, dtype=torch.long)}) for _ in range(5)]
    assert [step.truncated.item() for step in steps] == [False] * 4 + [True]


@pytest.mark.parametrize(("name", "steps"), [("gym:CartPole-v1", 30), (TAG, 3), (SPREAD, 0)])
def test_saved_episodes_go_on_exactly(name, steps):
    env, other = make(name, worlds=3, seed=1), make(name)
    list(wander(env, env.reset(), steps))
    restored = other.load_state_dict(env.state_dict())
    for one, two in zip(wander(env, env.views(), 25), wander(other, restored, 25), strict=True):
        map_tensors(
            lambda a, b: torch.testing.assert_close(a, b, atol=0, rtol=0), one.views, two.views
        )


@pytest.mark.parametrize(("name", "dt"), [("gym:CartPole-v1", 0.02), (SPREAD, 0.1)])
def test_a_filmed_environment_gives_frames(name, dt):
    env = Task(name).filmed()()
    assert env.render().shape[2] == 3 and env.render().std() > 0 and env.dt == dt
    assert make(name).render() is None


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("gym:CartPol-v1", {}, "did you mean 'CartPole-v1'"),
        ("gym:", {}, "name an environment"),
        ("pettingzoo:no_such.module", {}, "No module named 'no_such'"),
        ("pettingzoo:json", {}, "json has no parallel_env"),
        ("pettingzoo:pettingzoo.test.example_envs.generated_agents_env_v0", {}, "possible_agents"),
        (
            "pettingzoo:pettingzoo.test.example_envs.generated_agents_parallel_v0",
            {},
            "possible_agents",
        ),
        (SPREAD, {"max_cycle": 3}, "did you mean 'max_cycles'"),
        (SPREAD, {"N": "three"}, "scenario.N must be a whole number"),
        (SPREAD, {"continuous_actions": "nope"}, "true or false"),
        (SPREAD, {"local_ratio": "2"}, "failed to start: AssertionError: local_ratio"),
        (SPREAD, {"render_mode": "human"}, "swarm watch"),
        (SPREAD, {"engine": "pymunk"}, "no engine"),
    ],
)
def test_mistakes_are_refused_at_once(name, options, reason):
    with pytest.raises(UsageError, match=reason):
        make(name, **options)
