"""Draws an evaluation's curves and maps with matplotlib, into inline SVG that follows the page's theme.

Charts hold numbers and Outwood's own words. No text from a log is ever drawn.
"""

import hashlib
import io
import re
from collections.abc import Callable

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from outwood.outputs.html.plot import Chart

# Stand-ins that become the page's colour variables, so that one drawing serves light, dark and print.
INK, FAINT, PAPER, MAIN, ALERT, QUIET = "#010101", "#020202", "#030303", "#040404", "#050505", "#060606"
VARIABLES = {INK: "ink", FAINT: "line", PAPER: "card", MAIN: "main", ALERT: "alert", QUIET: "quiet"}
# Series differ in line as well as colour.
SERIES = [(MAIN, "-"), (ALERT, "--"), (QUIET, ":"), (MAIN, "-."), (INK, "-"), (ALERT, ":")]

WIDTH, HEIGHT = 4.6, 2.3
STYLE = {
    "svg.fonttype": "none", "svg.hashsalt": "outwood", "font.size": 9, "text.parse_math": False,
    "text.color": INK, "axes.labelcolor": INK, "xtick.color": QUIET, "ytick.color": QUIET,
    "xtick.labelcolor": INK, "ytick.labelcolor": INK, "axes.edgecolor": QUIET, "grid.color": FAINT,
    "axes.grid": True, "axes.grid.axis": "y", "axes.axisbelow": True, "axes.spines.top": False,
    "axes.spines.right": False, "legend.frameon": False, "legend.fontsize": 8, "lines.linewidth": 1.4,
}  # fmt: skip


def chart(caption: str, draw: Callable[[Axes], object], width: float = WIDTH, height: float = HEIGHT) -> Chart:
    with rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure((width, height), layout=ConstrainedLayoutEngine())
        draw(figure.add_subplot())
        written = io.StringIO()
        figure.savefig(
            written, format="svg", transparent=True, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return Chart(caption, Markup(_inline(written.getvalue())))


def legend_above(axes: Axes, columns: int = 3) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.1, columnspacing=1.2)


def _inline(svg: str) -> str:
    svg = re.sub(r"<!--.*?-->|<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    svg = re.sub(r'<svg [^>]*?(viewBox="[^"]*")[^>]*>', r'<svg \1 aria-hidden="true">', svg, count=1)
    svg = re.sub(r'; font-family: [^;"]*|(?<=<g) id="[\w.]+"', "", svg)
    for colour, variable in VARIABLES.items():
        svg = svg.replace(colour, f"var(--{variable})")
    # Several drawings share the page, and so its ids.
    prefix = "c" + hashlib.sha256(svg.encode()).hexdigest()[:6]
    svg = re.sub(r'(\bid="|href="#|url\(#)', rf"\1{prefix}", svg)
    return re.sub(r"\s+", " ", svg)
