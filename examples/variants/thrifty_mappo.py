from dataclasses import dataclass

from swarm import option
from swarm.learners import MAPPO


@dataclass(frozen=True)
class ThriftyMAPPO(MAPPO):
    """MAPPO with a penalty on strong commands."""

    effort_coef: float = option(0.1, "weight of the penalty on squared commands", ge=0)

    action_kinds = ("continuous",)

    def loss_terms(self, prediction, batch):
        commands = prediction.outputs.tanh()  # [time, sequence, agent, command]
        effort_loss = self.effort_coef * commands.square().mean(-1)
        return super().loss_terms(prediction, batch) | {"effort_loss": effort_loss}
