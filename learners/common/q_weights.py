"""How all that a Q-learner trains lies in one flat vector, for one Adam and one target copy."""

import torch
from torch import Tensor

from swarm.agents.networks.base import Network
from swarm.agents.networks.team import TeamNetwork
from swarm.core.errors import UsageError


class QWeights:
    """The vector has four parts, of which the last three are empty unless they are used:

    1. the agents' network;
    2. the standard deviation of the noise on each of its weights (Fortunato et al., 2018);
    3. the weights from the fingerprint to its first layer (Foerster et al., 2017);
    4. the mixer.
    """

    def __init__(
        self,
        network: Network,
        weights: Tensor,
        noise_scale: float | None,
        fingerprint_size: int,
        mixer: Tensor,
    ) -> None:
        self.network = network
        noise_std = torch.empty(0)
        if noise_scale is not None:
            noise_std = noise_scale * network.fan_in_std()
        from_fingerprint = torch.empty(0)
        if fingerprint_size:
            if not isinstance(network, TeamNetwork):
                raise UsageError("a Q-learner's fingerprints need the stock network")
            from_fingerprint = torch.zeros(
                fingerprint_size * network.copies * network.layers.parts[1]
            )
        parts = [weights, noise_std, from_fingerprint, mixer]
        self.sizes, self.initial_weights = [len(part) for part in parts], torch.cat(parts)

    def split(
        self, weights: Tensor, fingerprint: Tensor | None, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """The network's weights for sequences of this fingerprint, with noise; and the mixer's."""
        agents, noise_std, from_fingerprint, mixer = weights.split_with_sizes(self.sizes)
        agents = add_noise(agents, noise_std, generator)
        if fingerprint is not None:
            agents = self._with_fingerprint(agents, from_fingerprint, fingerprint[0])
        return agents, mixer

    def noise_std(self, weights: Tensor) -> Tensor:
        return weights.split_with_sizes(self.sizes)[1]

    def of_policy(self, weights: Tensor, fingerprint: Tensor) -> Tensor:
        """The network's weights without noise, which need no input but observations."""
        agents, _, from_fingerprint, _ = weights.split_with_sizes(self.sizes)
        if len(fingerprint):
            return self._with_fingerprint(agents, from_fingerprint, fingerprint)
        return agents

    def _with_fingerprint(self, agents: Tensor, matrix: Tensor, fingerprint: Tensor) -> Tensor:
        """A constant input only shifts the first biases, so it is folded into them."""
        assert isinstance(self.network, TeamNetwork)
        return self.network.shifted(agents, fingerprint @ matrix.view(fingerprint.shape[-1], -1))


def add_noise(weights: Tensor, noise_std: Tensor, generator: torch.Generator) -> Tensor:
    """A noisy network's weights. An empty `noise_std` leaves them as they are."""
    if not len(noise_std):
        return weights
    return weights.addcmul(noise_std, torch.randn(len(weights), generator=generator))
