"""Charts as inline SVG. Users' text never enters one: legends and names are HTML."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = {
    "accepted": "#1b8a6b",
    "foreign": "#d1493f",
    "ambiguous": "#d99000",
    "invalid": "#6b5ca5",
}
INK, BLUE = "#1d2733", "#2b6cb0"
SERIES = (BLUE, "#d1493f", "#1b8a6b", "#d99000", "#6b5ca5", "#0e9bb5", "#b5478f", "#66707c")


@dataclass
class Chart:
    axes: "Axes"
    svg: Markup = field(default_factory=Markup)
    """Filled in when the `chart` block ends."""


@contextmanager
def chart(x_label: str, y_label: str, size: Sequence[float]) -> Iterator[Chart]:
    """Axes with shares up the side, untouched by the user's own Matplotlib settings."""
    import matplotlib.style
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    style = {
        "svg.fonttype": "none",
        "svg.hashsalt": y_label,  # ids repeat from run to run, but not from chart to chart
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.spines.left": False,
        "axes.edgecolor": "#c4cbd4",
        "axes.labelcolor": "#5b6675",
        "axes.grid": True,
        "axes.grid.axis": "y",
        "axes.axisbelow": True,
        "grid.color": "#e8ebef",
        "xtick.color": "#5b6675",
        "ytick.color": "#5b6675",
        "ytick.major.size": 0,
    }
    with matplotlib.style.context(["default", style]):
        figure = Figure(figsize=(size[0], size[1]), layout="constrained")
        drawing = Chart(figure.add_subplot(xlabel=x_label, ylabel=y_label))
        drawing.axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        drawing.axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        yield drawing
        drawing.axes.set_ylim(0, min(max(drawing.axes.get_ylim()[1], 0.002), 1.02))
        figure.savefig(text := io.StringIO(), format="svg", transparent=True)
    svg = text.getvalue()
    # HTML needs no prologue and no namespaces, and the metadata holds a date.
    clutter = r'\s*<metadata>.*?</metadata>|\sxmlns(:\w+)?="[^"]*"'
    drawing.svg = Markup(re.sub(clutter, "", svg[svg.index("<svg") :], flags=re.DOTALL))
