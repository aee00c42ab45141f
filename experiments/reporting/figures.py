"""The style of every figure, and saving one for the screen and for print."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler

from swarm.io.storage import write_whole

# Okabe and Ito's colour-blind-safe hues, as the viewer has them but for a white ground.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#b8a800", "#414b5a")
DASHES = ("-", "--", "-.", ":")
INK, GREY = "#1c2430", "#7f8b9b"
PANEL = (3.6, 2.6)  # inches: two fill the width of a page

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with two dollar signs is not a formula
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "#e9ecf0",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
}


@contextlib.contextmanager
def figure(
    path: Path, rows: int = 1, columns: int = 1, panel: tuple[float, float] = PANEL, **shared: Any
) -> Iterator[Any]:
    """Yields `[row, column]` axes, then writes `path` with .png and with .pdf added."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sheet = Figure((panel[0] * columns, panel[1] * rows), layout="constrained")
        yield sheet.subplots(rows, columns, squeeze=False, **shared)
        for kind in ("png", "pdf"):
            content = io.BytesIO()
            sheet.savefig(content, format=kind, dpi=200, bbox_inches="tight", pad_inches=0.06)
            write_whole(path.with_name(f"{path.name}.{kind}"), content.getvalue())


def line_style(index: int) -> dict[str, Any]:
    """Of the series with this index: dashes take over where the colours run out."""
    dashes, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[dashes % len(DASHES)]}


def legend(axes: Axes, labels: list[str], styles: list[dict[str, Any]] | None = None) -> None:
    """Above the whole figure, for series drawn in `styles` or else in `line_style`."""
    lines = [Line2D([], [], **style) for style in styles or map(line_style, range(len(labels)))]
    room = axes.figure.bbox.width / axes.figure.dpi
    columns = max(1, int(room / (0.6 + 0.07 * max(map(len, labels)))))
    axes.figure.legend(lines, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns)


def baseline(axes: Axes, value: float, label: str) -> None:
    """A dotted level, named at the right edge."""
    axes.axhline(value, color=GREY, linestyle=":", linewidth=1, zorder=1)
    where = axes.get_yaxis_transform()
    axes.text(1.01, value, label, transform=where, color=GREY, fontsize=7.5, va="center")
