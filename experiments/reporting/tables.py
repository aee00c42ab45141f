"""Tables for the terminal and for spreadsheets, in which what a user typed stays text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from swarm.io.storage import write_whole

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = ("=", "+", "-", "@")


def print_table(rows: Sequence[Mapping[str, str]], left: int = 1) -> None:
    """Columns come from the rows' keys. The first `left` are names; the rest align right."""
    columns = _columns(rows)
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    for index, name in enumerate(columns):
        table.add_column(Text(name), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(row.get(name, "")) for name in columns))
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # a file or a pipe gets each row on one line
    console.print(table)


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    columns, text = _columns(rows), io.StringIO()
    lines: list[Sequence[object]] = [
        columns,
        *([row.get(name, "") for name in columns] for row in rows),
    ]
    csv.writer(text).writerows([_inert(cell) for cell in line] for line in lines)
    write_whole(path, text.getvalue().encode())


def write_frame(path: Path, table: "pd.DataFrame") -> None:
    """As `write_csv`, for a table whose text is in categorical columns."""
    table = table.rename(columns=_inert)
    for name in table.select_dtypes("category").columns:
        table[name] = table[name].cat.rename_categories(_inert)
    write_whole(path, table.to_csv(index=False).encode())


def as_typed(cell: str) -> str:
    """A text cell of `write_csv` without the apostrophe that it may have added."""
    return cell[1:] if cell == _inert(cell[1:]) and cell.startswith("'") else cell


def _columns(rows: Iterable[Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA) else cell
