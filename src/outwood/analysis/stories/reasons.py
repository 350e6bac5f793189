"""Why a behaviour scored as it did: the features that raised it, and those that lowered it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl

from outwood.analysis.behaviours.feature import Feature
from outwood.analysis.behaviours.model import Model
from outwood.analysis.detections.detection import Detection
from outwood.analysis.detections.evidence import DETECTORS_POINTS, HALVING
from outwood.findings.record import Reason

MOST_REASONS, MOST_DOUBTS = 5, 2
# A further reason must do at least this much for the score, beside the strongest.
TELLING_SHARE = 0.15
# A doubt, and the host's other findings, must move the points by these shares to be mentioned.
NOTABLE_SHARE, NOTABLE_BACKING = 0.1, 0.05
# About how much of a strong finding's points come from the detector's finding it rare.
DETECTORS_PART = 0.4


def with_reasons(
    leads: pl.DataFrame,
    model: Model,
    detections: Sequence[Detection],
    shown: Callable[[Detection, dict[str, Any]], dict[str, Any]],
) -> Iterator[tuple[str, dict[str, Any], list[Reason]]]:
    """Each after its `finding`. `shown` gives a behaviour's row as it may be quoted."""
    for (kind,), rows in leads.partition_by("kind", as_dict=True).items():
        detection = detections[kind]
        parts, left = detection.weighed.parts(rows), detection.weighed.shares_left(rows)
        credits = model.credits(model.matrix(rows)).clip(0)
        for place, lead in enumerate(shown(detection, row) for row in rows.iter_rows(named=True)):
            own = {feature: float(points[place]) for feature, points in parts.items() if points[place] > 0}
            seen = {
                feature: float(credit)
                for feature, credit in zip(model.weights, credits[place], strict=True)
                if feature in own
            }
            kept = {feature: float(share[place]) for feature, share in left.items()}
            yield (
                rows["finding"][place],
                lead,
                [*_raising(detection, lead, own, seen, model), *_corroboration(lead), *_lowering(lead, kept, model)],
            )


def _reason(feature: Feature, lead: dict[str, Any], model: Model, contribution: float, prefix: str = "") -> Reason:
    typical = model.typical[feature.name]
    text = prefix + feature.describe(lead, typical)
    return Reason(feature.name, round(lead[feature.name], 4), round(typical, 4), text, round(contribution, 4))


def _raising(
    detection: Detection,
    lead: dict[str, Any],
    points: dict[Feature, float],
    credits: dict[Feature, float],
    model: Model,
) -> list[Reason]:
    """The features that name the kind come first."""
    part = DETECTORS_POINTS if detection.weighed.traits else DETECTORS_PART
    share = {
        each: (1 - part) * own / sum(points.values()) + part * credits[each] / (sum(credits.values()) or 1)
        for each, own in points.items()
    }
    telling = [
        each
        for each in sorted(share, key=share.__getitem__, reverse=True)
        if share[each] >= TELLING_SHARE * max(share.values())
    ]
    naming = [each for each in detection.shows or detection.weighed.signs if each in telling]
    return [
        _reason(each, lead, model, share[each] * lead["score"])
        for each in list(dict.fromkeys(naming + telling))[:MOST_REASONS]
    ]


def _without(lead: dict[str, Any], factor: float) -> float:
    """What a factor of the points did to the score."""
    return float(lead["score"] - (1 - 0.5 ** (lead["points"] / factor / HALVING)))


def _corroboration(lead: dict[str, Any]) -> list[Reason]:
    if lead["corroboration"] < NOTABLE_BACKING:
        return []
    contribution = round(_without(lead, 1 + lead["corroboration"]), 4)
    return [Reason("other_signs", round(lead["corroboration"], 4), 0, "the source shows other signs too", contribution)]


def _lowering(lead: dict[str, Any], kept: dict[Feature, float], model: Model) -> list[Reason]:
    doubts = sorted((each for each in kept if kept[each] <= 1 - NOTABLE_SHARE), key=kept.__getitem__)[:MOST_DOUBTS]
    return [_reason(each, lead, model, _without(lead, kept[each]), "lowered because ") for each in doubts]
