"""What the estimators share: checking input, scikit-learn's signs, thresholds and explanations."""

import os
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from outwood.detectors.attribution import attribute, nearest_ordinary
from outwood.detectors.base import Array, Detector, cut_for_share
from outwood.detectors.finite import all_finite
from outwood.detectors.spread import scattered
from outwood.errors import InputError

# Training rows kept for `explain` to compare with.
REFERENCE_ROWS = 512


class OutlierEstimator(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    contamination: float | str
    n_jobs: int | None

    def _detector(self, rows: Array) -> Detector:
        raise NotImplementedError

    def _strangeness(self, rows: Array) -> Array:
        return self.detector_.score(rows)

    def _own_cut(self) -> float:
        return self.detector_.cut

    def _training_strangeness(self, rows: Array) -> Array:
        return self._strangeness(rows)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of `X`. `y` is ignored."""
        share = self.contamination
        if share != "auto" and not (isinstance(share, Real) and 0 < float(share) <= 0.5):
            raise InputError(f"contamination is {share!r}; expected 'auto' or a share above 0 and up to 0.5.")
        rows = self._rows(X, reset=True)
        self.detector_ = self._detector(rows).fit(rows)
        self._describe_fit(rows)
        self.offset_ = -(
            self._own_cut() if share == "auto" else cut_for_share(self._training_strangeness(rows), float(share))
        )
        self.reference_ = scattered(rows, REFERENCE_ROWS).astype(np.float64)
        return self

    def _describe_fit(self, rows: Array) -> None:
        """Set the fitted attributes that are particular to one estimator."""

    def score_samples(self, X: Any) -> Array:
        """The opposite of each row's anomaly score: the lower, the more abnormal."""
        rows = self._rows(X)
        scores = self._strangeness(rows)
        return np.negative(scores, out=scores)

    def decision_function(self, X: Any) -> Array:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for outliers and 1 for the rest."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: Any) -> Any:
        """How much each column raised each row's anomaly score above that of a similar, ordinary row.

        A data frame gives a data frame of the same kind, with the same column names.
        """
        rows = self._rows(X).astype(np.float64)
        credits = attribute(self._strangeness, rows, nearest_ordinary(self._strangeness, rows, self.reference_))
        if hasattr(X, "iloc"):
            return type(X)(credits, index=X.index, columns=X.columns)
        return type(X)(dict(zip(X.columns, credits.T, strict=True))) if hasattr(X, "to_dicts") else credits

    def _rows(self, X: Any, reset: bool = False) -> Array:
        if not reset:
            check_is_fitted(self)
        if hasattr(X, "select_dtypes") and len(times := X.select_dtypes(["datetime", "datetimetz"]).columns):
            raise InputError(f"Column {times[0]!r} holds times; drop it, or turn it into numbers such as the hour.")
        rows = validate_data(self, X, reset=reset, ensure_all_finite=False)
        if rows.dtype.kind not in "biuf":
            rows = rows.astype(np.float64)
        if not all_finite(rows, threads(self.n_jobs)):
            row, column = np.argwhere(~np.isfinite(rows))[0]
            name = getattr(self, "feature_names_in_", range(rows.shape[1]))[column]
            raise InputError(
                f"Column {name!r} has {'NaN' if np.isnan(rows[row, column]) else 'infinity'} in row {row};"
                " fill or drop missing and infinite values first, for example with SimpleImputer."
            )
        return rows


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} is {value!r}; expected a whole number, {least} or more.")
    return int(value)


def threads(n_jobs: Any) -> int | None:
    """None and -1 mean every core. Below that, each step leaves one more free."""
    if n_jobs is None or n_jobs == -1:
        return None
    if isinstance(n_jobs, Integral) and int(n_jobs) < 0:
        return max(1, (os.cpu_count() or 1) + 1 + int(n_jobs))
    return whole_number("n_jobs", n_jobs, 1)


def seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return whole_number("random_state", random_state, 0)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))
