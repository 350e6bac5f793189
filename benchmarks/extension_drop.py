"""When Study A's drop in F1 at high extension levels appears: python benchmarks/extension_drop.py UWF_FOLDER

Each line changes one thing in a mix of the study's size. The reference `eif` package is run too, if it is installed.

The drop needs most attacks to be one block of identical rows, larger than any block of benign DNS. Bins that are fitted
on every row merge the benign blocks in pairs, and the drop goes. No run of Reconnaissance has so large a block.
"""

import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from outwood import ConnectionBinner
from outwood.evaluation.metrics import measure
from outwood.outliers.algorithms.forests.isolation import Forest
from outwood.outliers.algorithms.threshold import cut_for_share

# The study's benign and attack rows.
MIXES = {"Discovery": (2305, 1000), "Reconnaissance": (9238, 4005)}
LEVELS = ("classic", 0, 1, 2, 5, 17)
TREES, SAMPLE, SHARE = 1000, 256, 0.3
SOURCE_PORT = "src_port_zeek"


def ours(bins, places, level, scale=False):
    return Forest(TREES, SAMPLE, level, scale).fit(bins).score(places)


def reference(bins, places, level):
    import eif

    return None if level == "classic" else eif.iForest(bins, TREES, SAMPLE, 0, level, 0).compute_paths(places)


def f1_of_top_share(attack, scores):
    """Exactly the share is flagged, so a block of identical rows is split at random."""
    ranks = np.lexsort([np.random.default_rng(0).random(len(scores)), scores]).argsort()
    return measure(attack, ranks, np.quantile(ranks, 1 - SHARE))["f1"]


def f1_of_whole_blocks(attack, scores):
    return measure(attack, scores, cut_for_share(scores, SHARE))["f1"]


def renumbered(bins):
    random = np.random.default_rng(0)
    return np.column_stack([random.permutation(column.max() + 1)[column] for column in bins.T])


def trial(benign, title, attacks, forest=ours, f1=f1_of_top_share, number=np.asarray, bins_from=None):
    mix = pl.concat([benign, attacks])
    attack = np.arange(len(mix)) >= len(benign)
    bins = number(ConnectionBinner().fit(mix if bins_from is None else bins_from).transform(mix)).astype(float)
    places, of = np.unique(bins, axis=0, return_inverse=True)
    blocks = (f"{np.bincount(of[side]).max() / len(mix):.0%}" for side in (attack, ~attack))
    scores = (forest(bins, places, level) for level in LEVELS)
    figures = ("" if each is None else f"{f1(attack, each[of]):.3f}" for each in scores)
    print("|", " | ".join([title, *blocks, *figures]), "|", flush=True)


rows = pl.concat(pl.read_parquet(path) for path in sorted(Path(sys.argv[1]).glob("*.parquet"))).sort("ts", "uid")
for tactic, (benign_rows, size) in MIXES.items():
    print(f"\n| {tactic}, F1 | Largest attack block | Largest benign block |", " | ".join(map(str, LEVELS)), "|")
    print("|---" * (3 + len(LEVELS)) + "|")
    run = partial(trial, rows.filter(label_tactic="none").sample(benign_rows, seed=0))
    attacks = rows.filter(label_tactic=tactic)
    drawn, first = attacks.sample(size, seed=0), attacks.head(size)
    for title, chosen in (("Random attacks", drawn), ("The first attacks", first)):
        run(title, chosen)
        run(f"{title}, ties kept together", chosen, f1=f1_of_whole_blocks)
        run(f"{title}, columns scaled", chosen, forest=partial(ours, scale=True))
        run(f"{title}, bins renumbered at random", chosen, number=renumbered)
        run(f"{title}, missing values in a last bin", chosen, number=lambda bins: np.where(bins, bins, bins.max() + 1))
        run(f"{title}, bins fitted on every row", chosen, bins_from=rows)
        if find_spec("eif"):
            run(f"{title}, the eif package", chosen, forest=reference)
    run("The first attacks, with the random ones' source ports", first.with_columns(drawn[SOURCE_PORT]))
    for start in range(size, len(attacks) - size + 1, size):
        run(f"Consecutive attacks from row {start:,}", attacks.slice(start, size))
