from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from swarm import UsageError
from swarm.experiments import evaluate, trajectories
from swarm.experiments.reporting.tables import write_frame


@pytest.mark.parametrize(
    ("scenario", "team"),
    [("predator_prey", "prey"), ("two_step", None), ("gym:CartPole-v1", None)],
)
def test_the_table_adds_up_to_what_evaluation_reports(scenario, team):
    table = trajectories(scenario, episodes=6, seed=3, team=team)
    figures = evaluate(scenario, episodes=6, seed=3, team=team)
    own = table[table["team"] == (team or table["team"][0])]
    returns = own.groupby(["episode", "body"])["reward"].sum()
    assert returns.mean() == pytest.approx(figures["return"], abs=1e-4)
    ends = own.groupby("episode").tail(1)
    assert ends["step"].sum() == figures["steps"]
    assert ends["reward"].isna().all()
    assert not table.duplicated(["episode", "step", "body"]).any()
    if "success" in figures:
        assert ends["success"].mean() == pytest.approx(figures["success"])


def test_a_row_has_the_action_that_was_taken_from_its_pose():
    table = trajectories("predator_prey", "random", episodes=1)
    robot = table[table["body"] == 0]
    turn = np.diff(np.unwrap(robot["heading"]))
    right_minus_left = (robot["action_1"] - robot["action_0"]).to_numpy()[:-1]
    assert np.corrcoef(turn, right_minus_left)[0, 1] > 0.9


def test_only_agents_act_and_discrete_actions_are_whole_numbers():
    table = trajectories("lbf", episodes=2)
    assert list(table)[:9] == [
        *("episode", "step", "body", "kind", "team", "active", "x", "y", "heading")
    ]
    assert table["action"].dtype == "Int64"
    assert table[table["team"].isna()][["action", "reward"]].isna().all(axis=None)
    assert table[table["team"].notna() & (table["step"] == 0)]["action"].notna().all()


def test_more_episodes_than_one_batch_keep_their_order(monkeypatch):
    whole = trajectories("two_step", episodes=5)
    monkeypatch.setattr("swarm.rollout.match.WORLDS_AT_ONCE", 2)
    pd.testing.assert_frame_equal(trajectories("two_step", episodes=5), whole)


def test_too_many_rows_are_refused(monkeypatch):
    with pytest.raises(UsageError, match="the limit is 10,000,000"):
        trajectories("predator_prey", episodes="100k")
    monkeypatch.setattr("swarm.experiments.evaluation.trajectories.MOST_ROWS", 20)
    with pytest.raises(UsageError, match="the limit is 20"):
        trajectories("gym:CartPole-v1")


def test_the_command_writes_the_same_table(swarm):
    status, output, _ = swarm("eval", "two_step", "--trajectories", "steps.csv")
    assert status == 0 and "return" in output
    written, table = pd.read_csv("steps.csv"), trajectories("two_step")
    assert list(written) == list(table)
    assert written["reward"].sum() == table["reward"].sum() > 0
    assert "writes a .csv file" in swarm("eval", "two_step", "--trajectories", "a.toml")[2]
    assert swarm("eval", "two_step", "--trajectories", "new/steps.csv")[0] == 0


def test_a_name_stays_text_in_a_spreadsheet():
    write_frame(Path("a.csv"), pd.DataFrame({"kind": pd.Categorical(["=1+1"]), "@x": [-1]}))
    assert Path("a.csv").read_text().split() == ["kind,'@x", "'=1+1,-1"]
