"""What a search has tried so far, which lets it go on after an interruption."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from swarm.core.errors import UsageError
from swarm.io.formats import FORMAT, check_format, expecting
from swarm.io.storage import write_whole

Trials = dict[tuple[str, int], dict[str, Any]]  # by learner and number
Setup = Mapping[str, Mapping[str, Any]]  # by learner, all that its trials depend on


def write(file: Path, setup: Setup, rows: Sequence[Mapping[str, Any]]) -> None:
    journal = {"format": FORMAT, "setup": setup, "trials": rows}
    write_whole(file, json.dumps(journal, default=str).encode())


def read(file: Path, setup: Setup, outputs: Sequence[Path]) -> Trials:
    """The trials of an earlier search with the same setup. Other work in its place is refused."""
    if not file.exists():
        for output in outputs:
            if output.exists():
                raise UsageError(f"{output} exists already; choose another --out")
        return {}
    with expecting(file, "search's journal"):
        journal = json.loads(file.read_bytes())
        check_format(journal["format"], file)
        _check_same(journal["setup"], json.loads(json.dumps(setup, default=str)), file)
        return {(row["learner"], row["trial"]): row for row in journal["trials"]}


def _check_same(before: Setup, now: Setup, file: Path) -> None:
    refusal = f"{file} exists already, from a search"
    if before.keys() != now.keys():
        raise UsageError(f"{refusal} of {', '.join(before)}; choose another --out")
    for learner, settings in now.items():
        for key in {**before[learner], **settings}:
            if before[learner].get(key) != settings.get(key):
                raise UsageError(f"{refusal} in which {key} differed; choose another --out")
