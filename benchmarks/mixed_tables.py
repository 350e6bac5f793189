"""ROC AUC on generated tables of expenses, beside isotree: python benchmarks/mixed_tables.py

Needs the peers: pip install '.[peers]'
"""

import sys
from pathlib import Path

import isotree
import numpy as np
from sklearn.metrics import roc_auc_score

import outwood

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from expenses import expenses

SEEDS = range(5)
STYLES = {
    "5,000 rows": {},
    "500 rows": {"rows": 500},
    "30 kinds, loosely tied to teams": {"kinds": 30, "stray": 0.03},
    "6 more columns of noise": {"noise": 6},
    "Amounts only 5 times off": {"factor": 5},
}


def peer(table, seed):
    # It takes no times and no booleans with gaps, and ids would only distract it.
    table = table.assign(filed=table["filed"].dt.hour, receipt=table["receipt"].astype("category")).drop(columns="id")
    return isotree.IsolationForest(random_seed=seed).fit(table).predict(table)


def ours(kind):
    return lambda table, seed: -kind(random_state=seed).fit(table).score_samples(table)


DETECTORS = {"Ensemble": ours(outwood.Ensemble), "IsolationForest": ours(outwood.IsolationForest), "isotree": peer}
print("Table", *DETECTORS, sep=" | ")
for title, style in STYLES.items():
    tables = [expenses(seed, **style) for seed in SEEDS]
    means = (
        np.mean([roc_auc_score(fault != "", score(table, seed)) for seed, (table, fault) in enumerate(tables)])
        for score in DETECTORS.values()
    )
    print(title, *(f"{mean:.3f}" for mean in means), sep=" | ")
