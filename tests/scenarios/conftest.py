import pytest

from swarm.core.noise import episode_seeds
from swarm.rollout.match import Match
from swarm.scenarios.catalog import Task, named_policies


@pytest.fixture(scope="session")
def play():
    """Whole episodes of a policy, or a policy's name, against scripted opponents."""

    def play(name, policy="scripted", episodes=100, *, engine=None, team=None, **options):
        task = Task(name, options, engine)
        env = task()
        team = team or next(iter(env.teams))
        others = {t: named_policies(env, t)["scripted"] for t in env.teams if t != team}
        policy = named_policies(env, team)[policy] if isinstance(policy, str) else policy
        return Match(task, team, others).play(policy, episode_seeds(episodes, 0, "tests"))

    return play
