"""The World: everything that changes during an episode, for a batch of episodes."""

from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

from swarm.core.batch import Batch
from swarm.core.noise import Noise
from swarm.simulation.bodies import Point, Stage

MASS, FRICTION, MOTOR = range(3)  # the columns of World.gain


@dataclass(frozen=True)
class World(Batch):
    """A plain value: nothing writes into its tensors, so keeping one is a snapshot."""

    stage: Stage = field(repr=False)
    seed: Tensor  # [world] the episode's seed
    step: Tensor  # [world] control steps since it began
    pose: Tensor  # [world, body, (x, y, heading)]
    velocity: Tensor  # [world, body, (x, y, turn)]
    active: Tensor  # [world, body] an inactive body is not moved, touched, sensed or drawn
    command: Tensor  # [world, body, command] what each agent last asked for
    signal: Tensor  # [world, body] its speaker or LED, from 0 to 1
    grip: Tensor  # [world, body] the index of the body that it holds, or -1
    gain: Tensor  # [world, body, (mass, friction, motor)] this episode's factors on the Stage's
    extras: dict[str, Tensor]  # the scenario's own, each [world, ...]

    @classmethod
    def blank(cls, stage: Stage, seeds: Tensor) -> Self:
        """New episodes, with every body inactive until it is placed."""
        shape = (len(seeds), len(stage.bodies))
        pose = torch.zeros(*shape, 3, device=seeds.device)
        return cls(
            stage=stage,
            seed=seeds,
            step=torch.zeros_like(seeds),
            pose=pose,
            velocity=torch.zeros_like(pose),
            active=pose.new_zeros(shape, dtype=torch.bool),
            command=pose.new_zeros(*shape, stage.command_width),
            signal=pose.new_zeros(shape),
            grip=seeds.new_full(shape, -1),
            gain=torch.ones_like(pose),
            extras={},
        )

    @property
    def noise(self) -> Noise:
        return Noise(self.seed, self.step)

    def position(self, name: str) -> Tensor:
        """`[world, body, 2]` for the bodies of a team or a kind."""
        return self.pose[:, self.stage.span(name), :2]

    def heading(self, name: str) -> Tensor:
        return self.pose[:, self.stage.span(name), 2]

    def present(self, name: str) -> Tensor:
        """`[world, body]`: which of a team or a kind are active."""
        return self.active[:, self.stage.span(name)]

    def put(self, name: str, position: Tensor | Point, heading: Tensor | float = 0.0) -> Self:
        """With these bodies active and at `position`, which broadcasts to `[world, body, 2]`."""
        span, pose, active = self.stage.span(name), self.pose.clone(), self.active.clone()
        x, y = position.unbind(-1) if isinstance(position, Tensor) else position
        pose[:, span, 0], pose[:, span, 1], pose[:, span, 2], active[:, span] = x, y, heading, True
        return self.but(pose=pose, active=active)

    def remove(self, name: str, which: Tensor) -> Self:
        """With these bodies inactive where `which [world, body]` is true."""
        active = self.active.clone()
        active[:, self.stage.span(name)] &= ~which
        return self.but(active=active)

    def remember(self, **extras: Tensor) -> Self:
        """With some of the scenario's own tensors set."""
        return self.but(extras=self.extras | extras)
