"""Mean ROC AUC over 10 seeds on outlier benchmarks: python benchmarks/accuracy.py FOLDER_OF_NPZ_FILES"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from outwood import ExtendedIsolationForest, IsolationForest

FORESTS = {
    "classic": IsolationForest(),
    "full, unscaled": ExtendedIsolationForest(scale=False),
    "full, scaled": ExtendedIsolationForest(),
}

print("set", *FORESTS, sep=" | ")
for path in sorted(Path(sys.argv[1]).glob("*.npz")):
    X, y = (np.load(path)[key] for key in "Xy")
    means = [
        np.mean([roc_auc_score(y, -forest.set_params(random_state=seed).fit(X).score_samples(X)) for seed in range(10)])
        for forest in FORESTS.values()
    ]
    print(path.stem, *(f"{mean:.3f}" for mean in means), sep=" | ")
