"""A network for Swarm.

swarm check FILE:MyNetwork
swarm train spread mappo --steps 500k --set learner.network=FILE:MyNetwork
swarm train spread openai-es --steps 2M --set learner.network=FILE:MyNetwork
"""

from torch import Tensor, nn


class MyNetwork(nn.Module):
    """A perceptron with one residual block.

    Add an argument `layout` to learn which inputs are sets or images. For a memory, set
    `self.memory_size`, and write `forward(x, memory)` to return the outputs and the next memory.
    """

    def __init__(self, inputs: int, outputs: int, width: int = 32) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.Tanh())
        self.last = nn.Linear(width, outputs)
        nn.init.normal_(self.last.weight, std=0.01)  # a new policy should prefer no action
        nn.init.zeros_(self.last.bias)

    def forward(self, x: Tensor) -> Tensor:
        """`[..., outputs]` from one agent's standardised observation `[..., inputs]`."""
        hidden = self.first(x).tanh()
        return self.last(hidden + self.block(hidden))
