"""How plots look, and their forms as SVG and PDF."""

import io
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relix.report.table import Table, printable

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
DASHES = ["-", "--", ":", "-."]
INK, FAINT = "#1c2430", "#e3e7ed"
# For scripts that matplotlib's own font lacks. TrueType comes first, which it embeds best in PDF.
WIDER_FONTS = (
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "Noto Sans",
)
STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # text stays text, so the reader's own fonts draw any script
    "svg.hashsalt": "relix",
    "pdf.fonttype": 42,
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": "#8a94a3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": "#8a94a3",
    "ytick.color": "#8a94a3",
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


@contextmanager
def drawing() -> Iterator[None]:
    """Our style in place of the user's, and one note in place of a warning for each missing glyph."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in WIDER_FONTS if name in installed), "sans-serif"]
    with (
        matplotlib.style.context(["default", STYLE | {"font.family": fonts}]),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        yield
    if any("missing from" in str(warning.message) for warning in caught):
        print(
            "Some characters are boxes in the PDF plots; install a font such as WenQuanYi Micro Hei.", file=sys.stderr
        )


def short(text: str, most: int = 44) -> str:
    """Long names are paths, as NYT10's relations are, so their end says most."""
    text = printable(text)
    return text if len(text) <= most else "\N{HORIZONTAL ELLIPSIS}" + text[1 - most :]


def pen(number: int) -> dict[str, Any]:
    """How the run with this number is drawn in every plot."""
    turn, colour = divmod(number - 1, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[turn % len(DASHES)]}


def new_axes(width: float, height: float) -> Axes:
    return Figure(figsize=(width, height)).add_subplot()


def legend(axes: Axes, entries: list[tuple[Artist, str]], **placement: Any) -> None:
    """The names are set afterwards, because matplotlib drops those that start with an underscore."""
    box = axes.legend([artist for artist, _ in entries], ["name"] * len(entries), **placement)
    for text, (_, name) in zip(box.get_texts(), entries):
        text.set_text(short(name, 32))


@dataclass(frozen=True)
class Plot:
    svg: str
    pdf: bytes
    table: Table  # its numbers, and the name of its files

    @classmethod
    def of(cls, axes: Axes, table: Table) -> "Plot":
        figure, svg, pdf = axes.figure, io.StringIO(), io.BytesIO()
        assert isinstance(figure, Figure)
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return cls(svg.getvalue(), pdf.getvalue(), table)

    def inline(self) -> str:
        """The SVG as an element of the page, without its prologue and with ids of its own."""

        def localise(tag: re.Match[str]) -> str:
            bare = re.sub(r' xmlns(:xlink)?="[^"]*"', "", tag[0])
            return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{self.table.name}-", bare)

        return re.sub(r"<[a-z][^>]*>", localise, self.svg[self.svg.index("<svg") :])
