"""Prints the table of learners.md from what each learner declares: python docs/learner_table.py"""

from swarm.learners.catalog import LEARNERS
from swarm.learners.recipe import Recipe

HEADER = ("Learner", "Method", "Data", "Actions", "Targets", "Explores by", "As a team")


def row(name: str, recipe: Recipe) -> tuple[str, ...]:
    kind = recipe.properties
    names = ", ".join(f"`{each}`" for each in (name, *recipe.aliases))
    actions = "either" if len(recipe.action_kinds) > 1 else recipe.action_kinds[0]
    targets = (
        "" if kind.values == "none" else kind.values
    ) + ", a distribution" * kind.distributional
    explores = kind.exploration + ("" if kind.bonus == "none" else f", {kind.bonus}")
    return names, kind.method, kind.data, actions, targets, explores, kind.teamwork


if __name__ == "__main__":
    for cells in (HEADER, ("---",) * len(HEADER), *(row(n, r()) for n, r in LEARNERS.items())):
        print("|", " | ".join(cells), "|")
