"""The table of learners that follow gradients of a value or a policy."""

from swarm.learners.madrl import reinforce, rial, tabular, teams, toolbox, trpo
from swarm.learners.recipe import Recipe

LEARNERS: dict[str, type[Recipe]] = {
    "idqn": teams.IDQN,
    "drqn": teams.DRQN,
    "lenient-dqn": teams.LenientDQN,
    "vdn": teams.VDN,
    "qmix": teams.QMIX,
    "ippo": teams.IPPO,
    "mappo": teams.MAPPO,
    "iddpg": teams.IDDPG,
    "maddpg": teams.MADDPG,
    "commnet": teams.CommNet,
    "dial": teams.DIAL,
    "rial": rial.RIAL,
    "q-learning": tabular.TabularQ,
    "sarsa": tabular.Sarsa,
    "c51": toolbox.C51,
    "qr-dqn": toolbox.QRDQN,
    "rainbow": toolbox.Rainbow,
    "bootstrapped-dqn": toolbox.BootstrappedDQN,
    "reinforce": reinforce.Reinforce,
    "a2c": toolbox.A2C,
    "trpo": trpo.TRPO,
    "td3": toolbox.TD3,
    "matd3": toolbox.MATD3,
    "sac": toolbox.SAC,
    "masac": toolbox.MASAC,
}
