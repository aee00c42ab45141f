import pytest

from swarm.experiments.cli import main


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def swarm(capsys):
    """Runs the command in this process, and returns its status, output and errors."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def unillustrated(monkeypatch):
    """A comparison without its figures and films, which take most of its time."""
    monkeypatch.setattr("swarm.experiments.comparison.report._draw", lambda *_: {})
    monkeypatch.setattr("swarm.experiments.comparison.films.record_missing", lambda *_: None)
