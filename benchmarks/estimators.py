"""Each estimator's fit and score beside its nearest peer's, worst first: python benchmarks/estimators.py

`outwood score` is set beside polars' parse followed by scikit-learn's forest.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import measure
import numpy as np
import polars as pl
from joblib import parallel_config
from sklearn import ensemble, neighbors
from threadpoolctl import threadpool_limits

import outwood

SHAPES = {"tall": (200_000, 12), "wide": (2_000, 500), "tiny": (200, 5)}
# The time that LOF takes grows with the square of the rows.
MOST_FOR_LOF = 20_000
FORESTS = (
    "IsolationForest", "ExtendedIsolationForest", "Ensemble", "SCiForest", "FairCutForest", "LayeredForest",
    "MapGuidedForest", "RFEIF", "TimeSeriesForest",
)  # fmt: skip
WITH_LOF = ("LocalOutlierFactor", "SerialHybrid", "ParallelHybrid")
PARSE_AND_SCORE = """
import sys, polars, sklearn.ensemble
table = polars.read_csv(sys.argv[1]).to_numpy()
print(sklearn.ensemble.IsolationForest().fit(table).score_samples(table).argsort()[:20])
"""


def table(count: int, width: int) -> np.ndarray:
    """Columns that vary together, a third of them with a heavy tail."""
    random = np.random.default_rng(0)
    values = random.normal(size=(count, width)) + random.normal(size=(count, 3)) @ random.normal(size=(3, width)) / 2
    values[:, ::3] = np.exp(values[:, ::3] / 2)
    return values


def fit_and_score(estimator, fitted: np.ndarray, scored: np.ndarray, clock=time.perf_counter) -> float:
    """The better of two turns, so that loading compiled code does not count."""
    turns = []
    for _ in range(2):
        start = clock()
        estimator.fit(fitted).score_samples(scored)
        turns.append(clock() - start)
    return min(turns)


def estimator_rows(threads: int, clock=time.perf_counter) -> Iterator[tuple[str, float, str, float]]:
    peers = (
        (ensemble.IsolationForest(n_jobs=threads), FORESTS, None),
        (neighbors.LocalOutlierFactor(novelty=True, n_jobs=threads), WITH_LOF, MOST_FOR_LOF),
    )
    for shape, (count, width) in SHAPES.items():
        for peer, names, most in peers:
            fitted, scored = (half[:most] for half in np.split(table(2 * count, width), 2))
            # scikit-learn scores on several threads only when told to in this way.
            with threadpool_limits(threads), parallel_config("threading", n_jobs=threads):
                theirs = fit_and_score(peer, fitted, scored, clock)
            for name in names:
                with threadpool_limits(threads):
                    ours = fit_and_score(getattr(outwood, name)(n_jobs=threads), fitted, scored, clock)
                title = f"{name}, {shape}: {len(fitted):,} x {width}"
                yield title, ours, f"scikit-learn's {type(peer).__name__}", theirs


def command_rows() -> Iterator[tuple[str, float, str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        for shape, (count, width) in SHAPES.items():
            pl.DataFrame(table(count, width)).write_csv(path := Path(folder, f"{shape}.csv"), float_precision=5)
            commands = {"ours": [*measure.OUTWOOD, "score", path], "theirs": measure.python(PARSE_AND_SCORE, path)}
            ours, theirs = (cost.seconds for cost in measure.race(commands, rounds=1).values())
            yield f"score, {shape}: {count:,} x {width}", ours, "polars and scikit-learn's IsolationForest", theirs


def rows(threads: int = 2) -> Iterator[tuple[str, float, str, float]]:
    """Each job's name and seconds, and then its peer's."""
    yield from estimator_rows(threads)
    yield from command_rows()


if __name__ == "__main__":
    for name, seconds, peer, peers_seconds in sorted(rows(), key=lambda row: row[3] / row[1]):
        print(f"{name:48}{seconds:8.3f} s {seconds / peers_seconds:7.2f} x {peer} ({peers_seconds:.3f} s)")
