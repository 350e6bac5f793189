"""Why level 0 beats the classic forest on binned logs: python benchmarks/level_zero.py UWF_FOLDER TACTIC

If it is because the classic forest stops early on blocks of identical rows, then a little noise, which
leaves no two rows identical and no column constant, should make the two forests agree.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from outwood import ConnectionBinner, ExtendedIsolationForest, IsolationForest

rows = pl.concat(pl.read_parquet(path) for path in sorted(Path(sys.argv[1]).glob("*.parquet")))
benign = rows.filter(label_tactic="none")
mix = pl.concat([benign, rows.filter(label_tactic=sys.argv[2]).sample(round(len(benign) * 3 / 7), seed=0)])
attack, bins = np.arange(len(mix)) >= len(benign), ConnectionBinner().fit_transform(mix)
_, first, counts = np.unique(bins, axis=0, return_index=True, return_counts=True)
print(f"{len(counts)} distinct rows in {len(bins):,}; the commonest is {counts.max() / len(bins):.0%} of them")

noisy = bins + np.random.default_rng(0).normal(0, 1e-3, bins.shape)
forests = {"classic": IsolationForest(1000), "level 0": ExtendedIsolationForest(1000, extension_level=0)}
for title, table in (("as binned", bins), ("with noise", noisy)):
    for name, forest in forests.items():
        scores = -forest.set_params(random_state=0).fit(table).score_samples(table)
        common = scores[first[counts.argmax()]]
        print(f"{title}, {name}: ROC AUC {roc_auc_score(attack, scores):.3f}; the commonest row scores {common:.3f}")
