"""The table of tasks that each need one means of teamwork: messages, roles, joints or credit."""

from swarm.scenarios.teamwork.clearing import Clearing
from swarm.scenarios.teamwork.give_way import GiveWay
from swarm.scenarios.teamwork.joint_passage import JointPassage
from swarm.scenarios.teamwork.scouting import Scouting
from swarm.simulation.scenario import Scenario

SCENARIOS: dict[str, type[Scenario]] = {
    "scouting": Scouting,
    "give_way": GiveWay,
    "joint_passage": JointPassage,
    "clearing": Clearing,
}
