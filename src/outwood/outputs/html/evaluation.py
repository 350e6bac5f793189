"""The page for `outwood evaluate --report`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from outwood.common import units
from outwood.outliers.algorithms.spec import parse_spec
from outwood.outputs.html.page import render_page, save_page
from outwood.outputs.html.plot import ALERT, DIAMOND, DOT, INK, LINE, MAIN, QUIET, Chart, Plot, svg_chart
from outwood.outputs.html.scales import between, categories, linear, logarithmic
from outwood.outputs.metrics import grids, result_names

Sample = tuple[np.ndarray, np.ndarray]
ScoreMap = tuple[str, np.ndarray, dict[str, np.ndarray]]
CURVE_POINTS, MAP_POINTS, SHADES = 600, 150, 12
TALL = 230
# Series differ in line as well as colour.
SERIES = [(MAIN, ""), (ALERT, "dashed"), (QUIET, "dotted"), (MAIN, "dash-dotted"), (INK, ""), (ALERT, "dotted")]


def write_evaluation(
    record: dict[str, Any],
    samples: list[Sample],
    maps: Iterable[ScoreMap],
    path: Path,
    logs: Sequence[str] = (),
    tactic: str | None = None,
) -> None:
    results = record["results"]
    names = result_names(results)
    # A sweep has more curves than one chart can keep apart.
    places = (
        range(len(results))
        if len(results) <= len(SERIES)
        else np.linspace(1, len(results) - 1, len(SERIES) - 1).round()
    )
    drawn = {names[int(place)]: samples[int(place)] for place in [0, *places] if 0 < samples[int(place)][0].mean() < 1}
    roc = {name: roc_curve(*sample)[:2] for name, sample in drawn.items()}
    precisions = {name: precision_recall_curve(*each, drop_intermediate=True)[1::-1] for name, each in drawn.items()}
    sections = {
        "Curves, from the first repeat": [
            _curves(roc, "Share of benign rows flagged", "Recall").chart("ROC curves"),
            _curves(precisions, "Recall", "Precision", stepped=True).chart("Precision against recall"),
        ],
        "Scores by class": [_distribution(*sample).chart(name) for name, sample in drawn.items()],
        "Comparisons": list(_comparisons(record, names)),
    }
    drawn_maps = [
        _score_map(f"{shape}, {forest} forest", points, scores)
        for shape, points, forests in maps
        for forest, scores in forests.items()
    ]
    shown = {"setup": record["setup"], "grids": list(grids(record)), "sections": sections, "maps": drawn_maps}
    save_page(render_page("evaluation.html", logs=logs, tactic=tactic, **shown, **_contest(results, names)), path)


def _contest(results: list[dict[str, Any]], names: list[str]) -> dict[str, Any]:
    """What was set against what, and which came out best."""
    alike: dict[str, list[str]] = {}
    for name, result in zip(names, results, strict=True):
        spec = parse_spec(result["detector"])
        given = ", ".join(f"{key}={value}".lower() for key, value in spec.settings.items() if f"{key}=" not in name)
        usual = "the grid's winner in each repeat" if "grid" in result else given or "default settings"
        alike.setdefault(usual, []).append(name)
    f1 = {name: round(result["f1"], 3) for name, result in zip(names, results, strict=True) if "f1" in result}
    best = max(f1.values(), default=None)
    sizes = {parse_spec(result["detector"]).settings.get("trees") for result in results} - {None}
    return {
        "settings": alike,
        "best": best,
        "winners": [name for name in f1 if f1[name] == best] * (len(f1) > 1),
        "sizes": sorted(sizes),
    }


def _curves(curves: dict[str, Sample], across: str, up: str, stepped: bool = False) -> Plot:
    plot = Plot(between(0, 1, across), between(0, 1.03, up), *curves, height=TALL)
    for (name, (x, y)), (colour, dashes) in zip(curves.items(), SERIES, strict=False):
        kept = np.unique(np.linspace(0, len(x) - 1, CURVE_POINTS).astype(int))
        points = (kept.repeat(2)[1:], kept.repeat(2)[:-1]) if stepped else (kept, kept)
        plot.line(x[points[0]], y[points[1]], colour, name, dashes=dashes)
    return plot


def _distribution(attack: np.ndarray, scores: np.ndarray) -> Plot:
    edges = np.histogram_bin_edges(scores, 40)
    benign, attacks = (np.histogram(scores[each], edges)[0] for each in (~attack, attack))
    rows = logarithmic(0.7, 2 * max(*benign, *attacks), "Rows", units.number)
    plot = Plot(between(edges[0], edges[-1], "Score"), rows, "Benign", "Attack")
    plot.bars(edges, benign, MAIN, "Benign")
    plot.outline(edges, attacks, ALERT, "Attack")
    return plot


def _comparisons(record: dict[str, Any], names: list[str]) -> Iterator[Chart]:
    results = record["results"]
    levels = {
        level: each for each in results if isinstance(level := parse_spec(each["detector"]).settings.get("level"), int)
    }
    if len(levels) > 1:
        classic = [each["f1"] for each in results if each["detector"].startswith("iforest")]
        yield _levels(levels, classic[:1]).chart("F1 against extension level")
    if gains := record.get("information_gain"):
        bits, places = list(gains.values()), np.arange(len(gains))
        plot = Plot(between(0, max(bits), "Bits"), categories(list(gains)), grid=False, height=LINE * (len(gains) + 4))
        plot.segments((0, places), (bits, places), MAIN, width=8)
        yield plot.chart("Information gain")
    if "training" in results[0]:
        yield _accuracies(results, names).chart("Training against test accuracy")


def _levels(levels: dict[int, Any], classic: list[float]) -> Plot:
    at, (means, spreads) = list(levels), np.array([(each["f1"], each["spread"]["f1"]) for each in levels.values()]).T
    legend = "Extended", *["Classic"] * len(classic)
    plot = Plot(linear(max(at), "Extension level"), between(0, 1.03, "F1"), *legend, height=TALL)
    plot.line(at, means, MAIN)
    plot.segments((at, means - spreads), (at, means + spreads), MAIN)
    plot.points(at, means, DOT, 4, MAIN, "Extended")
    for f1 in classic:
        plot.line([0, max(at)], [f1, f1], ALERT, "Classic", dashes="dashed")
    return plot


def _accuracies(results: list[dict[str, Any]], names: list[str]) -> Plot:
    training, test = np.array([(each["training"]["accuracy"], each["accuracy"]) for each in results]).T
    idle, places = results[0]["baseline_accuracy"], np.arange(len(names))
    accuracy = between(min(*training, *test, idle) - 0.005, max(*training, *test, idle) + 0.005, "Accuracy")
    plot = Plot(accuracy, categories(names), "Training", "Test", "Flagging nothing", height=LINE * (len(names) + 8))
    plot.line([idle, idle], [-1, len(names)], QUIET, "Flagging nothing", dashes="dotted")
    plot.points(training, places, DOT, 7, MAIN, "Training")
    plot.points(test, places, DIAMOND, 5, ALERT, "Test")
    return plot


def _score_map(caption: str, points: np.ndarray, scores: np.ndarray) -> Chart:
    """The points lie in a unit square, and the scores' first row along its bottom."""
    shades = np.interp(scores[::-1], (scores.min(), scores.max()), (0, SHADES - 1)).round().astype(int)
    runs, step = defaultdict[int, str](str), 100 / len(shades)
    for y, row in enumerate(shades):
        starts = np.flatnonzero(np.diff(row, prepend=-1))
        for x, end in zip(starts, [*starts[1:], len(row)], strict=True):
            runs[row[x]] += f"M{x} {y}.5H{end}"
    ground = "".join(f'<path d="{path}" stroke="{_colour(shade)}"/>' for shade, path in runs.items())
    dots = "".join(f"M{100 * x:.1f} {100 - 100 * y:.1f}h.01" for x, y in points[:MAP_POINTS])
    marks = [
        f'<g transform="scale({step})" stroke-width="1" shape-rendering="crispEdges">{ground}</g>',
        f'<path d="{dots}" stroke="#fff" stroke-linecap="round"/>',
    ]
    return svg_chart(caption, marks, 100, 100)


def _colour(shade: int) -> str:
    """From dark blue through grey to yellow, which reads the same to the colour-blind."""
    channels = ((0x00, 0x7C, 0xFE), (0x22, 0x7B, 0xE8), (0x4E, 0x78, 0x38))
    return "#" + "".join(f"{round(np.interp(shade, np.linspace(0, SHADES - 1, 3), each)):02x}" for each in channels)
