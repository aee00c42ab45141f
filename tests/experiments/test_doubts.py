"""`swarm check` refuses a scenario that the viewer or its own walls would contradict."""

from pathlib import Path

import pytest

NAME = "my_task.py:MyTask"
SIZE, PLACE = "size=(2.0, 2.0)", '"robots", away_from=("goal", 0.5))'
DIAMOND = [(1, 0), (0, 1), (-1, 0), (0, -1)]


def walls(corners, closed=True):
    sides = list(zip(corners, corners[1:] + corners[:1], strict=True))
    return SIZE, f"{SIZE}, walls={tuple(sides if closed else sides[1:])}"


def write(swarm, *edits):
    swarm("new", "scenario", "my_task")
    text = Path("my_task.py").read_text()
    for old, new in edits:
        assert text.count(old) == 1
        text = text.replace(old, new)
    Path("my_task.py").write_text(text)


@pytest.mark.parametrize(
    ("edit", "doubt"),
    [
        (('"blue"', '"bleu"'), "gives 'robot' an unknown colour 'bleu'; did you mean 'blue'"),
        (('"blue"', '"#12"'), "unknown colour '#12'"),
        (('size_option = "robots"', 'size_option = "robot"'), "is not one of its options"),
        (walls(DIAMOND), "both inside and outside its closed walls"),
        (
            (PLACE, '"robots"); world.body("robots").x = 3'),
            "outside the 2 x 2 m arena, as at (3.00",
        ),
    ],
)
def test_the_check_refuses_what_training_only_warns_of(swarm, caplog, edit, doubt):
    write(swarm, edit)
    status, _, error = swarm("check", NAME)
    assert status == 2 and doubt in error
    assert swarm("train", NAME, "one-plus-one", "--steps", 1, "--set", "episodes=2")[0] == 0
    assert doubt in caplog.text


@pytest.mark.parametrize(
    "edits",
    [
        [('"blue"', '"Pink"')],
        [walls(DIAMOND), (PLACE, '"robots", size=(1, 1))')],
        [walls(DIAMOND, closed=False)],
    ],
)
def test_what_the_check_passes_the_viewer_shows(swarm, edits):
    write(swarm, *edits)
    assert swarm("check", NAME)[0] == 0
    assert swarm("watch", NAME, "--record", "a.gif", "--duration", 0.1)[0] == 0


def test_a_body_that_is_never_placed_is_a_warning(swarm, caplog):
    write(swarm, ("self.robots, goal)", 'self.robots, goal, Body("pillar", 0.2, fixed=True))'))
    assert swarm("check", NAME)[0] == 0
    assert "No 'pillar' was placed" in caplog.text and "No 'goal'" not in caplog.text


def test_a_wall_without_its_tuple_is_blamed_on_the_stage(swarm):
    write(swarm, (SIZE, f"{SIZE}, walls=((0, -1), (0, 1))"))
    status, _, error = swarm("check", NAME)
    assert status == 2 and "walls=(((0, -1), (0, 1)),)" in error and "MyTask.stage" in error


@pytest.mark.parametrize("named", [True, False])
def test_a_stress_test_of_size_names_what_it_lacks(swarm, named):
    write(swarm, *[('size_option = "robots"', "")] * (not named))
    swarm("train", NAME, "one-plus-one", "--steps", 1, "--set", "episodes=2", "--out", "run")
    status, _, error = swarm("stress", "run", "--tests", "size", "--sizes", 2, "--episodes", 2)
    assert status == 0 if named else 'size_option = "robots"' in error
