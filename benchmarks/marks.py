"""True outliers found with 100 labels, beside coniferest's PineForest: python benchmarks/marks.py FOLDER

FOLDER holds .npz files, each with X and y. Each model is asked for its strangest unlabelled row, and told the truth.
Needs the peers: pip install '.[peers]'
"""

import sys
from pathlib import Path

import numpy as np
from coniferest.pineforest import PineForest

from outwood import Ensemble

LABELS, MOST_ROWS = 100, 10_000


def found(rows, outlier, model, teach=None):
    asked, scores = [], model.score_samples(rows)
    for _ in range(LABELS):
        scores[asked] = np.inf
        asked.append(scores.argmin())
        if teach:
            teach(asked)
            scores = model.score_samples(rows)
    return outlier[asked].sum()


def trial(rows, outlier):
    ours, peer = Ensemble(random_state=0).fit(rows), PineForest(random_seed=0).fit(rows)
    return (
        outlier.sum(),
        found(rows, outlier, ours),
        found(rows, outlier, ours, lambda asked: ours.mark(rows[asked[-1:]], outlier[asked[-1]])),
        found(rows, outlier, peer, lambda asked: peer.fit_known(rows, rows[asked], np.where(outlier[asked], -1, 1))),
    )


print("Table | Outliers | Ensemble, untaught | Ensemble | PineForest")
totals = np.zeros(4, int)
for path in sorted(Path(sys.argv[1]).glob("*.npz")):
    with np.load(path) as arrays:
        kept = np.random.default_rng(0).permutation(len(arrays["y"]))[:MOST_ROWS]
        counts = trial(arrays["X"][kept].astype(float), arrays["y"][kept] == 1)
    totals += counts
    print(path.stem, *counts, sep=" | ", flush=True)
print("All", *totals, sep=" | ")
