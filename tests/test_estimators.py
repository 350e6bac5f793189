import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pyod.models.knn import KNN
from sklearn import ensemble, neighbors
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import outwood
from outwood import ExtendedIsolationForest, IsolationForest, LocalOutlierFactor, ParallelHybrid, SerialHybrid

KINDS = [
    IsolationForest, ExtendedIsolationForest, LocalOutlierFactor, ParallelHybrid, SerialHybrid, outwood.Ensemble,
    outwood.SCiForest, outwood.FairCutForest, outwood.LayeredForest, outwood.MapGuidedForest, outwood.RFEIF,
]  # fmt: skip
# ROC AUC of the classic and the fully extended forest, from the README of linkedin/isolation-forest.
PUBLISHED = {
    "annthyroid": (0.813, 0.646), "breastw": (0.986, 0.984), "cardio": (0.928, 0.933), "cover": (0.882, 0.688),
    "http": (1.000, 0.994), "mammography": (0.865, 0.863), "pima": (0.668, 0.644), "satellite": (0.717, 0.725),
    "shuttle": (0.997, 0.993), "smtp": (0.910, 0.858),
}  # fmt: skip


@pytest.fixture(params=KINDS, ids=lambda kind: kind.__name__)
def make(request):
    def build(**options):
        seeded = {"random_state": 0} if request.param is not LocalOutlierFactor else {}
        return request.param(**seeded | options)

    return build


@pytest.fixture
def table():
    """The last row is an outlier, in column 2 alone."""
    return np.r_[np.random.default_rng(0).uniform(-1, 1, (400, 4)), [[0, 0, 12, 0]]]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*KINDS, outwood.TimeSeriesForest])
def test_scikit_learns_own_checks(kind):
    check_estimator(kind(), on_skip=None)


@pytest.mark.slow
def test_in_a_pipeline_and_a_grid_search(make, table):
    pipeline = make_pipeline(StandardScaler(), make())
    rows, labels = np.tile(table, (2, 1)), np.tile(np.r_[np.ones(400), -1], 2)
    grid = {f"{pipeline.steps[-1][0]}__contamination": [0.01, 0.1]}
    assert GridSearchCV(pipeline, grid, scoring="roc_auc", cv=2).fit(rows, labels).best_score_ > 0.98


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_names_and_explanations_name_the_cause(make, table, frame):
    named = frame(dict(zip("abcd", table.T, strict=True)))
    fitted = make().fit(named)
    assert list(fitted.feature_names_in_) == list("abcd")
    assert np.array_equal(fitted.score_samples(named), make().fit(table).score_samples(table))
    credits = fitted.explain(named[-1:])
    assert isinstance(credits, frame) and list(credits.columns) == list("abcd")
    assert credits["c"].sum() > 0.8 * np.abs(credits.to_numpy()).sum()
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(named[list("dcba")])


def test_an_explanation_finds_the_cause_in_a_wide_table():
    table = np.random.default_rng(0).normal(size=(300, 450))
    fitted, odd = outwood.Ensemble(20, random_state=0).fit(table), table[:1].copy()
    odd[0, [7, 333]] = 25
    assert set(fitted.explain(odd)[0].argsort()[-2:]) == {7, 333}


def test_an_explanation_adds_up_and_ignores_which_cluster_a_row_is_in(make):
    random = np.random.default_rng(0)
    table = random.normal(size=(600, 5)) + np.repeat([[0, 0, 0, 0, 0], [30, 30, 0, 0, 0]], [400, 200], axis=0)
    fitted, odd = make().fit(table), np.array([[30, 30, 0, 15, 0.0]])
    credits = fitted.explain(odd)[0]
    assert credits.argmax() == 3
    assert np.isclose(fitted.score_samples(odd) + credits.sum(), fitted.score_samples(fitted.reference_)).any()


@pytest.mark.parametrize("contamination", ["auto", 0.1])
@pytest.mark.parametrize("rows", [1, 2, 300])
def test_constant_data_flags_nothing(make, rows, contamination):
    constant = np.full((rows, 3), 0.1)
    fitted = make(contamination=contamination).fit(constant)
    assert (fitted.predict(constant) == 1).all() and np.isfinite(fitted.score_samples(constant + 1)).all()


@pytest.mark.parametrize(("contamination", "flagged"), [(0.01, 0), (0.04, 10), (0.3, 10)])
def test_ties_at_the_threshold_share_one_fate(contamination, flagged):
    table = np.r_[np.zeros(190), np.ones(10)][:, None]
    assert (IsolationForest(contamination=contamination).fit_predict(table) == -1).sum() == flagged


@pytest.mark.parametrize(
    "change",
    [lambda t: t + 1.7e9, lambda t: t * 1e200, lambda t: t * 1e-200, lambda t: (t * 10).astype(np.int8),
     lambda t: (t * 18 + 20).astype(np.uint8), lambda t: np.asfortranarray(t, np.float32)],
    ids=["epoch", "huge", "tiny", "int8", "uint8", "float32"],
)  # fmt: skip
def test_awkward_numbers(make, table, change):
    scores = make().fit(change(table)).score_samples(change(table))
    # Trees that isolate every row have whole path lengths, so more of their scores tie.
    assert 400 in scores.argsort()[:4] and len(np.unique(scores)) > (
        100 if make().__class__ is outwood.FairCutForest else 350
    )


@pytest.mark.parametrize("kind", [IsolationForest, ExtendedIsolationForest, ParallelHybrid, SerialHybrid])
def test_the_spread_of_a_column_does_not_matter(kind, table):
    stretched = table * [1e9, 1, 1e-9, 1e3]
    plain, wild = (kind(random_state=0).fit(rows).score_samples(rows) for rows in (table, stretched))
    assert wild == pytest.approx(plain, abs=2e-3)


def test_epoch_times_beside_zeros_for_missing_ones():
    times = np.r_[np.zeros(300), 1.7e9 + np.random.default_rng(0).uniform(0, 10, 200), 1.7e9 + 50][:, None]
    assert IsolationForest(random_state=0).fit(times).score_samples(times).argmin() == 500


def test_infinite_values_are_refused_by_name(make, table):
    table[7, 1] = -np.inf
    with pytest.raises(ValueError, match="Column 'b' has infinity in row 7"):
        make().fit(pd.DataFrame(table, columns=list("abcd")))


@pytest.mark.parametrize("width", [1, 2, 10])
@pytest.mark.parametrize("shape", ["normal", "uniform", "diagonal"])
@pytest.mark.slow
def test_by_default_clean_rows_pass_and_far_ones_do_not(make, shape, width):
    random = np.random.default_rng(width)
    clean = random.normal(size=(1500, width)) if shape == "normal" else random.uniform(-2, 2, (1500, width))
    if shape == "diagonal":
        clean = clean[:, :1] + clean / 100
    far = random.choice([-1, 1], (10, width)) * random.uniform(8, 12, (10, width))
    assert (make().fit_predict(clean) == -1).mean() <= 0.02
    assert (make().fit_predict(np.r_[clean, far])[-10:] == -1).all()


@pytest.mark.parametrize("kind", [IsolationForest, ExtendedIsolationForest, outwood.Ensemble])
def test_more_than_a_hundredth_is_flagged_where_it_stands_clear(kind):
    random = np.random.default_rng(0)
    table = np.r_[random.normal(size=(1900, 4)), random.choice([-1, 1], (100, 4)) * random.uniform(6, 10, (100, 4))]
    assert list(np.flatnonzero(kind(random_state=0).fit_predict(table) == -1)) == list(range(1900, 2000))


def test_level_0_flags_a_far_point_beside_constant_columns():
    table = np.c_[np.r_[np.random.default_rng(0).normal(size=999), 8], np.zeros((1000, 10))]
    flags = ExtendedIsolationForest(extension_level=0, random_state=0).fit_predict(table)
    assert flags[-1] == -1 and (flags == -1).mean() <= 0.02


def test_threads_batches_and_pickling_change_nothing(make):
    table = np.random.default_rng(0).poisson(3, (9000, 4))
    one, many = make(n_jobs=1).fit(table), pickle.loads(pickle.dumps(make(n_jobs=3).fit(table)))
    scores = one.score_samples(table)
    assert np.array_equal(scores, many.score_samples(table))
    picked = np.argsort(scores)[[0, 5, 4000]]
    assert [one.score_samples(table[[row]])[0] for row in picked] == pytest.approx(scores[picked], rel=1e-12)


def test_neighbouring_seeds_share_no_tree(table):
    cuts = [set(IsolationForest(random_state=seed).fit(table).detector_.trees.thresholds) for seed in (0, 1)]
    assert len(cuts[0] & cuts[1]) < 0.01 * len(cuts[0])


@pytest.mark.parametrize("hybrid", [ParallelHybrid, SerialHybrid])
@pytest.mark.parametrize(
    "pair",
    [
        (ensemble.IsolationForest(n_estimators=20), neighbors.LocalOutlierFactor()),
        (KNN(), IsolationForest(contamination=0.1)),
        (None, make_pipeline(StandardScaler(), KNN())),
    ],
    ids=["scikit-learn", "pyod", "pipeline"],
)
def test_hybrids_take_other_libraries_detectors(hybrid, pair, table):
    fitted = hybrid(*pair, random_state=0).fit(table)
    assert fitted.score_samples(table).argmin() == 400 and fitted.predict(table)[400] == -1
    assert (fitted.predict(table) == 1).mean() > 0.7


def test_a_hybrid_refuses_what_is_no_detector(table):
    with pytest.raises(ValueError, match="KMeans has no decision_function"):
        ParallelHybrid(KMeans()).fit(table)


class ByColumn(OutlierMixin, BaseEstimator):
    """Flags the rows that are above 0.5 in one column, and counts those that it is asked about."""

    asked = 0

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y=None):
        return self

    def decision_function(self, X):
        ByColumn.asked += len(X) * self.column
        return 0.5 - X[:, self.column]


def test_the_serial_hybrid_checks_only_candidates_and_ranks_in_three_tiers():
    table = np.random.default_rng(0).uniform(size=(1000, 2))
    fitted = SerialHybrid(ByColumn(0), ByColumn(1), candidates=0.1).fit(table)
    ByColumn.asked = 0
    scores = fitted.score_samples(table)
    candidate = table[:, 0] > np.quantile(table[:, 0], 0.9)
    tier = candidate * (1 + (table[:, 1] > 0.5))
    assert ByColumn.asked == 100
    assert list(tier[np.argsort(scores)]) == sorted(tier, reverse=True)


def test_the_parallel_hybrid_gives_both_detectors_an_equal_say():
    table = np.random.default_rng(0).normal(size=(5000, 2)) * [1, 1e6]
    fitted = ParallelHybrid(ByColumn(0), ByColumn(1)).fit(table)
    first, second = fitted.score_samples(np.array([[3, 0], [0, 3e6]]))
    assert first == pytest.approx(second, abs=0.02)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_figures(data, name):
    X, y = (np.load(data / "tabular" / f"{name}.npz")[key] for key in "Xy")
    forests = (IsolationForest(), ExtendedIsolationForest(scale=False))
    measured = [
        np.mean([roc_auc_score(y, -forest.set_params(random_state=seed).fit(X).score_samples(X)) for seed in range(10)])
        for forest in forests
    ]
    assert measured == pytest.approx(PUBLISHED[name], abs=0.03)


def test_subnormal_numbers(table):
    assert LocalOutlierFactor().fit(table * 1e-310).score_samples(table * 1e-310).argmin() == 400
