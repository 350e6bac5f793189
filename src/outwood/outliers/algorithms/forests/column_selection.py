"""RF-EIF, after the summary of Huang and others (2019): a random forest picks the columns for an extended one."""

from dataclasses import dataclass, replace

import numpy as np

from outwood.outliers.algorithms.base import Array, Fitted
from outwood.outliers.algorithms.features.scaling import Standard, scattered
from outwood.outliers.algorithms.forests.isolation import Forest

KEPT = 0.9
RANKING_ROWS, RANKING_TREES, LEAF_ROWS = 2048, 32, 16
# One column shows no relation.
FEWEST_COLUMNS = 2


@dataclass(frozen=True)
class FittedSelecting(Fitted):
    columns: Array
    forest: Fitted

    def score(self, rows: Array) -> Array:
        return self.forest.score(rows[:, self.columns])


def rf_eif(forest: Forest, rows: Array, kept: float = KEPT) -> FittedSelecting:
    """With no labels, the random forest learns to tell real rows from rows whose columns were shuffled.

    The best columns that hold the share `kept` of its importance stay. An outlier in any other is missed.
    """
    # Takes a second to import, which a hunt must not pay.
    from sklearn.ensemble import RandomForestClassifier

    random = np.random.default_rng(forest.seed)
    real = Standard.learn(rows)(scattered(rows, RANKING_ROWS))
    ranker = RandomForestClassifier(
        RANKING_TREES, min_samples_leaf=LEAF_ROWS, n_jobs=forest.threads or -1, random_state=random.integers(2**31)
    )
    ranker.fit(np.vstack([real, random.permuted(real, axis=0)]), np.repeat([0, 1], len(real)))
    order = np.argsort(-ranker.feature_importances_, kind="stable")
    enough = np.searchsorted(ranker.feature_importances_[order].cumsum(), kept) + 1
    columns = np.sort(order[: max(enough, FEWEST_COLUMNS)])
    return FittedSelecting(columns, replace(forest, level="full").fit(rows[:, columns]))
