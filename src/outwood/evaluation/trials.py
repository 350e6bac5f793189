"""Runs detectors over labelled logs, and gathers the figures."""

from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from outwood.engines.job import Job
from outwood.errors import InputError
from outwood.evaluation import subjects
from outwood.evaluation.metrics import Figures, information_gain, insiders_caught, measure, over_repeats
from outwood.evaluation.splits import Split, choosing_half, split
from outwood.evaluation.subjects import Subject
from outwood.logs.reading.converted_folder import is_converted
from outwood.logs.sources.cert import CERT
from outwood.outliers.algorithms.spec import parse_spec
from outwood.outliers.algorithms.threshold import cut_for_share
from outwood.outliers.estimators.connection_bins import ATTRIBUTES, Bins

DEFAULT_DETECTORS = {
    "behaviour": ["eif"],
    "binned": ["eif:level=0,trees=1000,sample=256"],
    "counts": ["iforest", "lof", "parallel", "serial"],
}
# Study A's choices.
SWEEP = [
    "iforest:trees=100,sample=256",
    *(f"eif:level={level},trees=1000,sample=256" for level in range(len(ATTRIBUTES))),
]
GRID = list(product((120, 200, 500, 700, 1000), (64, 128, 256, 512)))
DEFAULT_FLAG_SHARE = 0.01
# The study's smallest mix had this many attacks.
FEW_ATTACKS = 1000
NONE_FLAGGED = (
    "A detector flagged no row, so its figures at the threshold say little. If its top rows tie, as those of one"
    " behaviour do, raise --flag-share."
)


@dataclass(frozen=True)
class Plan:
    answers: Path | None = None
    label: str | None = None
    tactic: str | None = None
    attack_share: float | None = None
    features: list[str] = field(default_factory=list)
    fit_on_benign: bool = False
    detectors: list[str] = field(default_factory=list)
    test_share: float | None = None
    flag_share: float | None = None
    repeats: int = 3
    sweep: bool = False
    grid: bool = False

    @property
    def held_out_share(self) -> float | None:
        return self.test_share or (0.5 if self.fit_on_benign else None)

    @property
    def share_to_flag(self) -> float:
        return self.flag_share or self.attack_share or DEFAULT_FLAG_SHARE

    def cut(self, training_scores: np.ndarray, judged_scores: np.ndarray) -> float:
        """A mix's share of attacks is known by design, so its top share is flagged and no threshold is fitted."""
        return cut_for_share(judged_scores if self.attack_share else training_scores, self.share_to_flag)


@dataclass(frozen=True)
class Evaluation:
    record: dict[str, Any]
    """What `--format json` prints."""
    samples: list[tuple[np.ndarray, np.ndarray]]
    """For each result, the labels and scores of its first repeat."""


def evaluate(job: Job, plan: Plan) -> Evaluation:
    for detector in plan.detectors:
        parse_spec(detector)
    subject, entries = _prepare(job, plan)
    attack, groups = (subject.rows[name].to_numpy() for name in ("attack", "group"))
    splits = [split(attack, groups, plan.attack_share, plan.held_out_share, job.seed + n) for n in range(plan.repeats)]
    runs: dict[tuple[str, str], list[Figures]] = {entry: [] for entry in entries}
    seconds: dict[tuple[str, str], list[float]] = {entry: [] for entry in entries}
    samples: dict[tuple[str, str], tuple[np.ndarray, np.ndarray]] = {}
    winners: dict[tuple[str, str], list[Figures]] = {}
    for repeat, rows in enumerate(splits):
        scorers = {name: subject.features[name](rows) for name in dict(entries)}
        for place, (name, detector) in enumerate(entries):
            job.progress("Evaluating", repeat * len(entries) + place, len(splits) * len(entries))
            judged, seed = rows.judged, job.seed + repeat
            if plan.grid:
                choosing = choosing_half(groups[judged], attack[judged], seed)
                winner, tried = _search_grid(scorers[name], detector, attack[judged], choosing, plan, seed)
                winners.setdefault((name, detector), []).append({"winner": winner, "f1_on_choosing_rows": tried})
            started = perf_counter()
            training_scores, scores = scorers[name](parse_spec(winner if plan.grid else detector), seed)
            seconds[name, detector].append(perf_counter() - started)
            if plan.grid:
                judged, scores = judged[~choosing], scores[~choosing]
            runs[name, detector].append(_figures(subject, rows, judged, training_scores, scores, plan))
            samples.setdefault((name, detector), (attack[judged], scores))
    results = [
        {"detector": detector, "features": name, **over_repeats(repeats), "spread": over_repeats(repeats, np.std)}
        # The quickest repeat, because the first also loads compiled code.
        | {"seconds": min(seconds[name, detector])}
        | ({"grid": winners[name, detector]} if plan.grid else {})
        for (name, detector), repeats in runs.items()
    ]
    setup = _setup(subject, splits[0], plan)
    setup["warnings"] += [NONE_FLAGGED] * any(result["flagged_share"] == 0 for result in results)
    record = {"setup": setup, "results": results}
    if "binned" in dict(entries):
        record["information_gain"] = _gains(subject, splits[0])
    return Evaluation(record, list(samples.values()))


def _prepare(job: Job, plan: Plan) -> tuple[Subject, list[tuple[str, str]]]:
    """The labelled rows, and each pair of features and detector to try on them."""
    converted, logs = any(map(is_converted, job.files)), (each for each in job.files if not is_converted(each))
    activity = bool(converted and plan.answers) or CERT in map(job.reader().recogniser.of_file, logs)
    if converted and not activity:
        raise InputError("Converted logs keep no labels; give the logs themselves, or --answers for people's activity.")
    offered = ["counts", "behaviour"] if activity else ["behaviour", "binned"]
    misfits = {"--label": plan.label, "--tactic": plan.tactic} if activity else {"--answers": plan.answers}
    if given := [option for option, value in misfits.items() if value]:
        raise InputError(f"{given[0]} is for {'Zeek' if activity else 'activity'} logs, and these are not.")
    spark = job.engine == "spark"
    features = plan.features or (
        offered if activity else ["binned" if plan.sweep or plan.grid or spark else "behaviour"]
    )
    if spark and (activity or set(features) != {"binned"}):
        raise InputError("Spark evaluates only --features binned, on Zeek logs; use --engine local for the rest.")
    if unknown := set(features) - set(offered):
        raise InputError(f"These logs have no {unknown.pop()} features; expected {' or '.join(offered)}.")
    if plan.sweep and (features != ["binned"] or plan.grid):
        raise InputError("--sweep runs on binned features alone, and without --grid.")
    subject = subjects.user_days(job, plan.answers) if activity else subjects.connections(job, plan.label, plan.tactic)
    chosen = _sweep(plan.detectors) if plan.sweep else plan.detectors
    return subject, list(dict.fromkeys((name, each) for name in features for each in chosen or DEFAULT_DETECTORS[name]))


def _sweep(detectors: list[str]) -> list[str]:
    """A detector given beside --sweep sets the sizes of all its forests."""
    given = parse_spec(detectors[0]).settings if detectors else {}
    return [_resized(each, given.get("trees"), given.get("sample")) for each in SWEEP]


def _resized(detector: str, trees: int | None, sample: int | None) -> str:
    spec = parse_spec(detector)
    settings = spec.settings | {name: size for name, size in (("trees", trees), ("sample", sample)) if size}
    return f"{spec.name}:" + ",".join(f"{name}={value}".lower() for name, value in settings.items())


def _search_grid(
    scorer: subjects.Scorer, detector: str, attack: np.ndarray, choosing: np.ndarray, plan: Plan, seed: int
) -> tuple[str, dict[str, float]]:
    tried = {}
    for candidate in (_resized(detector, trees, sample) for trees, sample in GRID):
        training_scores, scores = scorer(parse_spec(candidate), seed)
        cut = plan.cut(training_scores, scores[choosing])
        tried[candidate] = measure(attack[choosing], scores[choosing], cut).get("f1", 0.0)
    return max(tried, key=lambda candidate: tried[candidate]), tried


def _figures(
    subject: Subject, rows: Split, judged: np.ndarray, training_scores: np.ndarray, scores: np.ndarray, plan: Plan
) -> Figures:
    attack, cut = subject.rows["attack"].to_numpy(), plan.cut(training_scores, scores)
    figures = measure(attack[judged], scores, cut) | {"threshold": cut}
    if rows.held_out:
        figures["training"] = measure(attack[rows.training], training_scores, cut)
    if rows.held_out and plan.attack_share:
        fitted = cut_for_share(training_scores, DEFAULT_FLAG_SHARE)
        figures["at_fitted_threshold"] = measure(attack[judged], scores, fitted)
    if "insider" in subject.rows:
        figures |= insiders_caught(subject.rows[judged], scores)
    return figures


def _setup(subject: Subject, rows: Split, plan: Plan) -> dict[str, Any]:
    attack = subject.rows["attack"].to_numpy()
    attacks, notes = int(attack[rows.judged].sum()), list(subject.notes)
    if plan.attack_share and attack.sum() < FEW_ATTACKS:
        notes.append(f"There are only {attack.sum():,} attack rows, so the mix is small and its figures are rough.")
    trained = (
        f"{len(rows.training):,} other rows, all benign" if rows.held_out else "the same rows, without their labels"
    )
    ranked = "judged" if plan.attack_share else "fitted"
    return {
        "rows": len(rows.judged),
        "attacks": attacks,
        "training_rows": len(rows.training),
        "repeats": plan.repeats,
        "flag_share": plan.share_to_flag,
        "method": [
            f"Judged on {len(rows.judged):,} rows, {attacks:,} of them attacks. Fitted on {trained}.",
            f"The threshold flags the top {100 * plan.share_to_flag:g}% of the {ranked} rows."
            " Rows that tie at it are all"
            " flagged or all passed, whichever comes nearer to that share.",
            *["Half of the judged rows chose each grid's winner, and the figures are from the other half."] * plan.grid,
        ],
        "warnings": notes,
    }


def _gains(subject: Subject, rows: Split) -> dict[str, float]:
    judged = subject.rows[rows.judged]
    bins = Bins.fit(subject.rows[rows.training]).transform(judged)
    gains = {
        name: information_gain(column, judged["attack"].to_numpy())
        for name, column in zip(ATTRIBUTES, bins.T, strict=True)
    }
    return dict(sorted(gains.items(), key=lambda gain: -gain[1]))
