"""The agents of an outside environment: their teams, their spaces and the global state."""

import contextlib
from itertools import zip_longest
from typing import Any

import numpy as np
from gymnasium import spaces

from swarm.bridges.observations import MOST_FEATURES, Observations
from swarm.bridges.options import InstanceOptions
from swarm.bridges.spaces import Actions, Row, Space
from swarm.bridges.teams import form_teams, infer_roles
from swarm.core.env import TeamSpec
from swarm.core.errors import UsageError
from swarm.core.layout import Layout
from swarm.io.failures import brief

TINY_RANGE = 0.1  # a feature with narrower bounds is taken to be in units of its own


class Roster:
    """What the instances of an environment share. It is read from one that has been reset."""

    def __init__(self, env: Any, options: InstanceOptions, reads_state: bool) -> None:
        self.agents = list(getattr(env, "possible_agents", ()))
        if not self.agents:
            raise UsageError(
                "the environment lists no possible_agents; "
                "agents that are made up as it runs are not supported"
            )
        names = [str(agent) for agent in self.agents]
        pairs = [(env.observation_space(agent), env.action_space(agent)) for agent in self.agents]
        self.observations = [
            Observations(space, name, options.image_size, options.frame_stack)
            for (space, _), name in zip(pairs, names, strict=True)
        ]
        self.actions = [Actions(p[1], name) for p, name in zip(pairs, names, strict=True)]
        self.roles, self.members = infer_roles(names, pairs), form_teams(names, options.teams)
        asks_env = reads_state and options.global_state == "env"
        self.state = GlobalState(env if asks_env else None, sum(o.size for o in self.observations))
        self.teams = {team: self._describe(team) for team in self.members}
        self.discrete = {i for t, team in self.members.items() for i in team if self._chooses(t)}

    def bounds(self, team: str) -> Row:
        """`[(low, high), feature]` over a team's observations, with their padding."""
        each = [self.observations[index].bounds for index in self.members[team]]
        width = max(bounds.shape[1] for bounds in each)
        low, high = np.stack([np.pad(b, ((0, 0), (0, width - b.shape[1]))) for b in each], 1)
        return np.stack([low.min(0), high.max(0)])

    def _chooses(self, team: str) -> bool:
        """A team acts in one way: by choices if all its agents can, and else by commands."""
        return all(self.actions[index].choices for index in self.members[team])

    def _describe(self, team: str) -> TeamSpec:
        members, discrete = self.members[team], self._chooses(team)
        codecs = [self.observations[index] for index in members]
        with np.errstate(over="ignore", invalid="ignore"):
            ranges = [np.diff(codec.bounds, axis=0)[0].tolist() for codec in codecs]
        widest = map(max, zip_longest(*ranges, fillvalue=0))
        scales = tuple(width if 0 < width < TINY_RANGE else 1.0 for width in widest)
        layouts = {codec.layout for codec in codecs}
        return TeamSpec(
            name=team,
            roles=tuple(self.roles[index] for index in members),
            commands=tuple(0 if discrete else self.actions[index].commands for index in members),
            choices=tuple(self.actions[index].choices if discrete else 0 for index in members),
            observation_size=max(codec.size for codec in codecs),
            state_size=self.state.size,
            observation_scales=scales if min(scales, default=1) < 1 else (),
            layout=layouts.pop() if len(layouts) == 1 else Layout(),
        )


class GlobalState:
    """The environment's `state()` if that is of use, and else all observations joined."""

    def __init__(self, env: Any, observed: int) -> None:
        self.fault = ""  # what was last wrong with state()
        self._space = None if env is None else self._space_of(env)
        self.size = observed if self._space is None else spaces.flatdim(self._space)

    def __call__(self, env: Any, observations: list[Row]) -> Row:
        if self._space is None:
            return np.concatenate(observations)
        try:
            state = np.asarray(spaces.flatten(self._space, env.state()), np.float32)
        except Exception as error:
            self.fault = f"state() failed with {brief(error)}"
        else:
            if len(state) == self.size and np.isfinite(state).all():
                return state
            self.fault = f"state() gave {self.size} numbers at first, and then {len(state)}"
            if len(state) == self.size:
                self.fault = "state() gave NaN or infinity"
        # The networks are built by now, so the size must stay.
        joined = np.concatenate(observations)[: self.size]
        return np.pad(joined, (0, self.size - len(joined)))

    def _space_of(self, env: Any) -> Space | None:
        state = None
        try:
            with contextlib.suppress(NotImplementedError):  # PettingZoo's way of having none
                state = env.state() if hasattr(env, "state") else None
        except Exception as error:
            self.fault = f"state() failed with {brief(error)}"
        space: Space | None = getattr(env, "state_space", None)
        if isinstance(state, np.ndarray) and (space is None or isinstance(space, spaces.Box)):
            space = spaces.Box(-np.inf, np.inf, state.shape)
        if state is None or space is None or not space.is_np_flattenable:
            return None
        return space if spaces.flatdim(space) <= MOST_FEATURES else None
