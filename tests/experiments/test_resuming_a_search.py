from pathlib import Path

import pytest

from swarm import UsageError
from swarm.experiments.tuning import tune as tuning


def search(out, trials, **settings):
    settings = {"steps": 1, "episodes": 4, "learner.hidden": 4} | settings
    tuning.tune("climbing", "ga,cem", trials=trials, settings=settings, out=out, workers=1)
    return [Path(out, name).read_text() for name in ("trials.csv", "ga.toml", "cem.toml")]


def test_a_resumed_search_repeats_no_trial_and_ends_like_an_unbroken_one(monkeypatch):
    monkeypatch.setattr(tuning, "_conclude", lambda *_: None)
    unbroken = search("whole", 13)  # past the trials that TPE draws at random
    search("parts", 6)
    attempts, attempt = [], tuning._attempt
    monkeypatch.setattr(tuning, "_attempt", lambda *run: attempts.append(1) or attempt(*run))
    assert search("parts", 13) == unbroken
    assert search("parts", 2) == unbroken
    assert len(attempts) == 2 * (13 - 6)

    with pytest.raises(UsageError, match="steps differed"):
        search("parts", 13, steps=2)
    Path("parts/trials.json").write_text("{")
    with pytest.raises(UsageError, match="damaged"):
        search("parts", 13)
    assert Path("parts/trials.csv").read_text() == unbroken[0]
