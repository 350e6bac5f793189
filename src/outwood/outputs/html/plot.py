"""Draws small charts as inline SVG that follows the page's theme.

matplotlib would take as long as a hunt. Charts hold numbers and Outwood's own words, never text from a log.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup, escape

from outwood.outputs.html.scales import Scale

# The page's colour variables, so that one drawing serves light, dark and print.
INK, FAINT, MAIN, ALERT, CAUTION, QUIET = "ink", "line", "main", "alert", "caution", "quiet"
WIDTH, HEIGHT = 331, 166
# The width of a character at most, the height of a line of text, and the length of a tick.
LETTER, LINE, TICK = 5.3, 12, 3.5
KEY_WIDTH, LEGEND_LETTER = 16, 4.5

DOT, SQUARE, DIAMOND = "round", "square", "diamond"
HATCHED, HOLLOW = "hatched", "hollow"
DASHES = {"dotted": "1.4 2.3", "dashed": "5 2.3", "dash-dotted": "7 2 1.4 2"}

Point = tuple[Any, Any]
"""Either may be an array, for many points."""


class Chart(NamedTuple):
    caption: str
    svg: Markup


class Plot:
    """Give it the labels that its marks will have, since their legend takes room from the frame."""

    def __init__(self, x: Scale, y: Scale, *legend: str, grid: bool = True, height: int = HEIGHT) -> None:
        self._x, self._y, self._height, self._marks = x, y, height, list[str]()
        self._left = LETTER * max((len(text) for _, text in y.ticks), default=0) + 2 * TICK + LINE * bool(y.label) + 2
        self._keys, at, line = dict[str, tuple[float, float]](), self._left, 0.6 * LINE
        for label in legend:
            width = KEY_WIDTH + LEGEND_LETTER * len(label) + 14
            if at + width > WIDTH + 14 and at > self._left:
                at, line = self._left, line + LINE
            self._keys[label], at = (at, line), at + width
        self._top, self._right, self._bottom = line + 0.8 * LINE * bool(legend), WIDTH - LINE, height - 2 * LINE - 6
        if grid:
            rules = "".join(
                f"M{self._left:.1f} {each:.1f}H{self._right}" for each in self._up([at for at, _ in y.ticks])
            )
            self._marks.append(_stroke(rules, FAINT, 0.8))

    def _across(self, values: object) -> np.ndarray:
        return self._left + self._x.shares(values) * (self._right - self._left)

    def _up(self, values: object) -> np.ndarray:
        return self._bottom - self._y.shares(values) * (self._bottom - self._top)

    def _key(self, label: str) -> tuple[float, float]:
        """Writes the label, and says where its sample goes."""
        x, y = self._keys[label]
        self._marks.append(_text(x + KEY_WIDTH + 4, y + 3, label, "start", 'font-size="8"'))
        return x, y

    def points(self, x: object, y: object, shape: str, size: float, colour: str, label: str) -> None:
        (key_x, key_y), half = self._key(label), 0.7 * size
        places = zip([*self._across(x), key_x + KEY_WIDTH / 2], [*self._up(y), key_y], strict=True)
        if shape == DIAMOND:
            outline = f"l{half:.1f} {half:.1f} {-half:.1f} {half:.1f} {-half:.1f} {-half:.1f}z"
            self._marks.append(_fill("".join(f"M{a:.1f} {b - half:.1f}{outline}" for a, b in places), colour))
        else:
            dots = "".join(f"M{a:.1f} {b:.1f}h.01" for a, b in places)
            self._marks.append(_stroke(dots, colour, size, f'stroke-linecap="{shape}"'))

    def line(self, x: object, y: object, colour: str, label: str = "", width: float = 1.4, dashes: str = "") -> None:
        """It breaks where `y` is NaN."""
        across, up = self._across(x), self._up(y)
        known = ~np.isnan(up)
        joined = np.r_[False, known[:-1]][known]
        path = "".join(
            f"{'L' if on else 'M'}{a:.1f} {b:.1f}" for on, a, b in zip(joined, across[known], up[known], strict=True)
        )
        path += "M{:.1f} {:.1f}h{}".format(*self._key(label), KEY_WIDTH) if label else ""
        self._marks.append(_stroke(path, colour, width, dashes and f'stroke-dasharray="{DASHES[dashes]}"'))

    def segments(self, start: Point, end: Point, colour: str, label: str = "", width: float = 1.4) -> None:
        """One line with gaps is far smaller than a line for each."""
        x, y = (np.stack(np.broadcast_arrays(a, b, np.nan), axis=1).ravel() for a, b in zip(start, end, strict=True))
        self.line(x, y, colour, label, width)

    def outline(self, edges: np.ndarray, tops: np.ndarray, colour: str, label: str, width: float = 1.4) -> None:
        """Of bars that are not filled."""
        self.line(edges.repeat(2), np.r_[0, tops.repeat(2), 0], colour, label, width)

    def bars(
        self, edges: np.ndarray, tops: np.ndarray, colour: str, label: str = "", above: object = 0, texture: str = ""
    ) -> None:
        """Bars that stand `above` others need a `texture`, so that they differ in more than colour."""
        across, up = self._across(edges).round(1), self._up(tops).round(1)
        bases = np.broadcast_to(self._up(above), up.shape).round(1)
        sides = zip(across, across[1:], bases, up, strict=False)
        path = "".join(f"M{a} {base}V{top}H{b}V{base}z" for a, b, base, top in sides if top < base)
        path += "M{:.1f} {:.1f}m0-3v6h{}v-6z".format(*self._key(label), KEY_WIDTH) if label else ""
        self._marks.append(_stroke(path, colour, 1) if texture == HOLLOW else _fill(path, colour))
        if texture == HATCHED:
            # Several drawings share the page, and so its ids.
            name = f"h{zlib.crc32(path.encode()):x}"
            self._marks += [_HATCHING.format(name), f'<path d="{path}" fill="url(#{name})"/>']

    def chart(self, caption: str) -> Chart:
        left, bottom, parts = self._left, self._bottom, list[str]()
        frame = f"M{left:.1f} {self._top:.1f}V{bottom}H{self._right}"
        for value, text in self._x.ticks:
            frame += f"M{(x := float(self._across(value))):.1f} {bottom}v{TICK}"
            half = LETTER * len(text) / 2
            parts.append(_text(min(max(x, half), WIDTH - half), bottom + TICK + 10, text, "middle"))
        for value, text in self._y.ticks:
            frame += f"M{left:.1f} {(y := float(self._up(value))):.1f}h-{TICK}"
            parts.append(_text(left - 1.5 * TICK, y + 3, text, "end"))
        parts.append(_text((left + self._right) / 2, self._height - 4, self._x.label, "middle"))
        parts.append(_text(-(self._top + bottom) / 2, 9, self._y.label, "middle", 'transform="rotate(-90)"'))
        return svg_chart(caption, [*self._marks, _stroke(frame, QUIET, 0.8), *parts], WIDTH, self._height)


def svg_chart(caption: str, parts: list[str], width: int, height: int) -> Chart:
    opening = f'<svg viewBox="0 0 {width} {height}" aria-hidden="true" font-size="9" style="fill: var(--{INK})">'
    return Chart(caption, Markup("".join([opening, *parts, "</svg>"])))


_HATCHING = (
    '<pattern id="{}" width="3" height="3" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
    '<path d="M1 0v3" style="stroke: var(--card)"/></pattern>'
)


def _stroke(path: str, colour: str, width: float, more: str = "") -> str:
    return f'<path d="{path}" fill="none" stroke-width="{width:.1f}" style="stroke: var(--{colour})" {more}/>'


def _fill(path: str, colour: str) -> str:
    return f'<path d="{path}" style="fill: var(--{colour})"/>'


def _text(x: float, y: float, text: str, anchor: str, more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(text)}</text>' * bool(text)
