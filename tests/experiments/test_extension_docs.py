"""The Python examples of docs/ecosystem.md and docs/extending.md run."""

import re
from pathlib import Path

import pytest

from swarm.experiments import evaluate, train


def examples(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("code", examples("ecosystem.md"), ids=["parallel", "registry", "batch"])
def test_ecosystem_examples_run(code):
    names = {}
    exec(code, names)
    assert names["env"].reset()


@pytest.mark.parametrize(("rate", "learns"), [(0.1, True), (1e-9, False)])
def test_the_example_learner_learns_the_example_game(tmp_path, rate, learns):
    for name, code in zip(("game.py", "rule.py"), examples("extending.md"), strict=True):
        (tmp_path / name).write_text(code)
    successes = []
    for seed in range(4):  # an untrained network may happen to vote well, but not on every seed
        run = train(
            f"{tmp_path}/game.py:Majority",
            f"{tmp_path}/rule.py:Reinforce",
            steps="30k",
            seed=seed,
            out=tmp_path / str(seed),
            options={"learner.rate": rate},
            progress=False,
        )
        successes.append(evaluate(run, episodes=1000)["success"])
    assert (min(successes) > 0.9) == learns  # five votes that are each right in 84% give 97%
