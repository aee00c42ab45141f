import shlex
import tomllib
from pathlib import Path

import pytest

from swarm.experiments.comparison.folder import escaped
from swarm.experiments.comparison.study import Study

STUDY = """
seeds = 3
steps = "2k"
learner.hidden = [8]

[scenarios.cluttered]
name = "predator_prey"
obstacles = 2

[variants.alone]
learner = "ippo"

[variants.talking]
control = "networked"
learner = { name = "IPPO", rate = 0.01 }
"""


def test_a_variant_overrides_the_file_and_a_flag_overrides_both():
    study = Study.of(tomllib.loads(STUDY), None, None, None, {})
    alone, talking = (study.plan("cluttered", name).settings for name in ("alone", "talking"))
    assert (study.seeds, alone.steps, alone.scenario.options["obstacles"]) == (3, 2000, 2)
    assert alone.learner.options["hidden"] == talking.learner.options["hidden"] == (8,)
    assert alone.learner.options["control"] == "decentralized"
    assert (talking.learner.options["control"], talking.learner.options["lr"]) == (
        "networked",
        0.01,
    )

    flags = {"learner.rate": "0.5", "seconds": 1}
    study = Study.of(tomllib.loads(STUDY), None, "Talking, idqn", "7", flags)
    talking = study.plan("cluttered", "talking").settings
    assert (list(study.variants), study.seeds) == (["talking", "idqn"], 7)
    assert (talking.steps, talking.seconds, talking.learner.options["lr"]) == (None, 1, 0.5)


def test_the_command_spells_out_a_study_without_labels():
    file = tomllib.loads(
        'learners = ["idqn", "cma_es"]\nactions = "discrete"\nlearner.hidden = [8, 4]'
    )
    study = Study.of(file, "Two-Step", None, 2, {"steps": "1k"})
    command = study.command(study.plan("two_step", "idqn").settings)
    assert shlex.split(command)[2:] == [
        *("two_step", "--learners", "idqn,cma-es", "--seeds", "2", "--actions", "discrete"),
        *("--set", "learner.hidden=8,4", "--steps", "1000"),
    ]


def test_labels_get_distinct_folders_inside_the_comparison():
    labels = ["..", ".", "a/b", "a%2Fb", "a\\b", "a:b", "a ", "a"]
    assert len(set(map(escaped, labels))) == len(labels)
    assert all(
        len(Path(escaped(label)).parts) == 1 != escaped(label).count(".") for label in labels
    )


@pytest.mark.parametrize(
    ("arguments", "study", "cause"),
    [
        ("two_step", "", "name from 1 to 32 learners"),
        ("two_step --learners idqn,qmx", "", "did you mean 'qmix'"),
        ("two_step --learners idqn,IDQN", "", "named twice"),
        ("two_step --learners idqn --seeds 0", "", "from 1 to 1000"),
        ("two_step --learners idqn --workers 0", "", "workers must be"),
        ("two_step --learners idqn --workers 2 --cluster x", "", "not both"),
        ("two_step --learners idqn --steps 1 --seconds 1", "", "not both"),
        ("two_step --learners idqn,pes-vd --sharing team", "", "pes-vd on two_step"),
        ("two_step --learners ga,idqn --set learner.sigma=1", "", "idqn on two_step"),
        ("two_step", "lerners = ['idqn']", "did you mean 'learners'"),
        ("two_step", "[[variants]]\nlearner = 'idqn'", "[variants.LABEL]"),
        ("two_step", "[variants.idqn]\nsteps = 5", "same for all"),
        ("two_step", "[variants.idqn]\nscenario.horizon = 5", "same for all"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(swarm, arguments, study, cause):
    Path("study.toml").write_text(study)
    status, _, error = swarm("compare", *arguments.split(), "--config", "study.toml")
    assert (status, error.count("\n")) == (2, 1)
    assert cause in error
    assert not Path("runs").exists()
