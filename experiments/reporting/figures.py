"""The style of every figure, and saving one for the screen and for print."""

import contextlib
import io
import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler

from swarm.core.errors import UsageError
from swarm.core.options import option
from swarm.experiments.reporting.fonts import add_fallback_fonts
from swarm.io.storage import write_whole

# Okabe and Ito's colour-blind-safe hues, as the viewer has them but for a white ground.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#b8a800", "#414b5a")
DASHES = ("-", "--", "-.", ":")
INK, GREY = "#1c2430", "#7f8b9b"
PANEL = (3.6, 2.6)  # inches: two fill the width of a page
FONT_SIZE, FILE_KINDS = 9, ("png", "pdf", "svg")
_PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}  # TeX's point

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with two dollar signs is not a formula
    "text.usetex": False,
    "axes.titlesize": "medium",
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


@dataclass(frozen=True)
class PageStyle:
    """What a paper's template asks of its figures."""

    figure_width: str | float | None = option(None, "with its unit: in, cm, mm or pt")
    font_size: float | None = option(None, "in points; 9 unless given", ge=4, le=24)

    def __post_init__(self) -> None:
        if self.figure_width is not None and not 2 <= self.inches(0) <= 20:
            raise UsageError(f"figure_width must be from 2 to 20 inches, not {self.figure_width}")

    def inches(self, default: float) -> float:
        if self.figure_width is None:
            return default
        found = re.fullmatch(r"(\d+\.?\d*) *(in|cm|mm|pt)", str(self.figure_width).strip().lower())
        if not found:
            raise UsageError(
                "figure_width is a number with its unit, such as 3.25in, 8.5cm or 240pt, not "
                f"{self.figure_width!r}"
            )
        return float(found[1]) / _PER_INCH[found[2]]

    @property
    def is_narrow(self) -> bool:
        """Then two panels do not fit side by side."""
        return self.inches(2 * PANEL[0]) < 5 * (self.font_size or FONT_SIZE) / FONT_SIZE


@contextlib.contextmanager
def figure(
    path: Path,
    rows: int = 1,
    columns: int = 1,
    panel: tuple[float, float] = PANEL,
    style: PageStyle | None = None,
    **shared: Any,
) -> Iterator[Any]:
    """Yields `[row, column]` axes, then writes `path` with each of FILE_KINDS added."""
    style = style or PageStyle()
    font_size = style.font_size or FONT_SIZE
    size = style.inches(panel[0] * columns), panel[1] * rows * font_size / FONT_SIZE
    with matplotlib.rc_context(_STYLE | {"font.size": font_size}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `add_fallback_fonts` has said so
        sheet = Figure(size, layout="constrained")
        yield sheet.subplots(rows, columns, squeeze=False, **shared)
        add_fallback_fonts(sheet)
        # A paper must not rescale a figure of a chosen width. Any other grows to fit its labels.
        edges = None if style.figure_width else "tight"
        for kind in FILE_KINDS:
            content = io.BytesIO()
            sheet.savefig(content, format=kind, dpi=200, bbox_inches=edges, pad_inches=0.06)
            write_whole(path.with_name(f"{path.name}.{kind}"), content.getvalue())


def line_style(index: int) -> dict[str, Any]:
    """Of the series with this index: dashes take over where the colours run out."""
    dashes, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[dashes % len(DASHES)]}


def legend(axes: Axes, labels: list[str], styles: list[dict[str, Any]] | None = None) -> None:
    """Above the whole figure, for series drawn in `styles` or else in `line_style`."""
    lines = [Line2D([], [], **style) for style in styles or map(line_style, range(len(labels)))]
    sheet, em = axes.figure, matplotlib.rcParams["font.size"] / 72  # inches
    assert isinstance(sheet, Figure)
    columns = max(1, int(sheet.get_figwidth() / em / (4.8 + 0.6 * max(map(len, labels)))))
    sheet.set_figheight(sheet.get_figheight() + em * (1 + 1.5 * math.ceil(len(labels) / columns)))
    sheet.legend(lines, labels, loc="outside upper center", ncols=columns)


def baseline(axes: Axes, value: float, label: str) -> None:
    """A dotted level, named at the right edge."""
    axes.axhline(value, color=GREY, linestyle=":", linewidth=1, zorder=1)
    where = axes.get_yaxis_transform()
    axes.text(1.01, value, label, transform=where, color=GREY, fontsize="small", va="center")
