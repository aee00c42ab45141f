"""A comparison, or a run's curve, as pandas tables."""

from pathlib import Path
from typing import Any

import pandas as pd

from swarm.core.errors import UsageError
from swarm.experiments.comparison.data import TABLES, TEXT_COLUMNS
from swarm.experiments.comparison.folder import stored_format
from swarm.experiments.reporting.tables import as_typed
from swarm.experiments.runs.folder import Run, is_run


def tables(folder: str | Path) -> dict[str, pd.DataFrame]:
    """Load the numbers in a comparison's folder, or in a run's.

    A comparison gives `results` (a row for each run), `curves` (for each point of a curve),
    `summary` (for each learner on each scenario) and `pairs` (for each two of them). A run gives
    `curves`, in which what its learner logged has columns such as `learner.loss`.
    """
    folder = Path(folder).expanduser()
    if is_run(folder):
        return {"curves": pd.json_normalize(Run(folder).metrics())}
    if stored_format(folder) is None:
        raise UsageError(f"{folder} is neither a comparison's folder nor a run's")
    files = {name: folder / f"{name}.csv" for name in TABLES}
    if not files["results"].exists():
        raise UsageError(f"the comparison in {folder} has not finished; repeat its command")
    return {name: _read(file) for name, file in files.items() if file.exists()}


def _read(file: Path) -> pd.DataFrame:
    """A label such as NA or 007 stays the text that it is."""
    if not file.read_bytes().strip():
        return pd.DataFrame()
    converters = dict.fromkeys(TEXT_COLUMNS, as_typed)
    empty_is_missing: dict[str, Any] = {"keep_default_na": False, "na_values": [""]}
    return pd.read_csv(file, converters=converters, dtype={"seed": "Int64"}, **empty_is_missing)
