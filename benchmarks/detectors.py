"""Outwood's detectors beside their peers, on two threads each: python benchmarks/detectors.py [forest|lof|growth]

Needs the peers: pip install '.[peers]'
"""

import copy
import sys
import time
import tracemalloc

import coniferest.isoforest
import isotree
import numpy as np
from sklearn import ensemble, neighbors
from threadpoolctl import threadpool_limits

from outwood import ExtendedIsolationForest, IsolationForest, LocalOutlierFactor, ParallelHybrid, SerialHybrid

THREADS, TREES, SAMPLE, DEPTH = 2, 200, 256, 8
random = np.random.default_rng(0)


def race(title, runs, rounds=5):
    """The best time of each, taking turns. The first entry is compared with the rest."""
    best = dict.fromkeys(runs, np.inf)
    for _ in range(rounds):
        for name, run in runs.items():
            # Lets the last entry's worker threads stop spinning.
            time.sleep(0.1)
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    print(title)
    for name, seconds in best.items():
        print(f"  {name:20}{seconds:9.4f} s {seconds / next(iter(best.values())):7.1f} x", flush=True)


def ours(kind, **options):
    return kind(TREES, max_samples=SAMPLE, n_jobs=THREADS, random_state=0, **options)


def isotree_forest(columns):
    return isotree.IsolationForest(
        ntrees=TREES, sample_size=SAMPLE, max_depth=DEPTH, ndim=columns, nthreads=THREADS, missing_action="fail"
    )


def forest():
    from joblib import parallel_config

    rows = random.normal(size=(200_000, 18))
    axis = {
        "outwood level 0": ours(ExtendedIsolationForest, extension_level=0),
        "outwood classic": ours(IsolationForest),
        "scikit-learn": ensemble.IsolationForest(n_estimators=TREES, max_samples=SAMPLE, n_jobs=THREADS),
        "coniferest": coniferest.isoforest.IsolationForest(TREES, SAMPLE, DEPTH, n_jobs=THREADS),
        "isotree": isotree_forest(1),
    }
    full = {"outwood": ours(ExtendedIsolationForest), "isotree": isotree_forest(18)}
    for title, forests in (("one column a cut", axis), ("full extension", full)):
        race(f"Fit, {title}", {name: lambda each=each: each.fit(rows) for name, each in forests.items()}, rounds=9)
        scorers = {name: each.predict if name == "isotree" else each.score_samples for name, each in forests.items()}
        # A forest lays its trees out anew for its first large table, and keeps that. A copy starts without.
        first = next(iter(forests.values()))
        fresh = [copy.deepcopy(first) for _ in range(3)]
        scorers["outwood, first call"] = lambda rows, fresh=fresh: fresh.pop().score_samples(rows)
        # scikit-learn scores on several threads only when told to in this way.
        with parallel_config("threading", n_jobs=THREADS):
            race(
                f"Score, {title}", {name: lambda score=score: score(rows) for name, score in scorers.items()}, rounds=3
            )


def counts(rows=300_000, people=1000, columns=28):
    """Daily counts: each person has a few habits, and mostly repeats them."""
    habits = random.poisson(3, (people, columns)) * (random.random((people, columns)) < 0.3)
    usual = habits[random.integers(people, size=rows)]
    return np.where(random.random(usual.shape) < 0.1, random.poisson(usual), usual).astype(float)


def lof():
    repeated = counts()
    print(f"The counts hold {len(np.unique(repeated, axis=0)):,} distinct rows.")
    for title, rows in (
        ("100,000 x 28, continuous", random.normal(size=(100_000, 28))),
        ("300,000 x 28 counts", repeated),
    ):
        kinds = {"outwood": LocalOutlierFactor, "scikit-learn": neighbors.LocalOutlierFactor}
        LocalOutlierFactor().fit(rows[:999])
        runs = {
            name: lambda kind=kind, rows=rows: kind(n_jobs=THREADS).fit_predict(rows) for name, kind in kinds.items()
        }
        race(f"LOF, {title}", runs, rounds=1)
    hybrids = {"serial": SerialHybrid(candidates=0.01), "parallel": ParallelHybrid()}
    for hybrid in hybrids.values():
        hybrid.set_params(n_jobs=THREADS, random_state=0)
    runs = {name: lambda each=each: each.fit_predict(repeated) for name, each in hybrids.items()}
    race("Hybrids on the counts, fit and predict", runs, rounds=3)
    fresh = repeated + (random.random(repeated.shape) < 0.02)
    race(
        "Hybrids on as many new rows",
        {name: lambda each=each: each.predict(fresh) for name, each in hybrids.items()},
        3,
    )


def growth():
    large = random.normal(size=(2_000_000, 18))
    fitted = ours(ExtendedIsolationForest, extension_level=0).fit(large)
    tables = {"200,000 rows": large[:200_000], "2,000,000 rows": large}
    race("Ten times the rows", {name: lambda rows=rows: fitted.score_samples(rows) for name, rows in tables.items()}, 9)
    for name, rows in tables.items():
        tracemalloc.start()
        output = fitted.score_samples(rows).nbytes
        print(f"  {name:18}{(tracemalloc.get_traced_memory()[1] - output) / 2**20:9.1f} MiB beyond input and output")
        tracemalloc.stop()


with threadpool_limits(THREADS):
    for part in sys.argv[1:] or ["forest", "lof", "growth"]:
        {"forest": forest, "lof": lof, "growth": growth}[part]()
