import json
import zipfile

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from expenses import expenses
from sklearn import ensemble
from test_estimators import KINDS, make  # noqa: F401

import outwood
from outwood import Ensemble, InputError, IsolationForest

pytestmark = pytest.mark.slow
SAVED = ROOT / "tests" / "saved" / "models-1"


@pytest.fixture
def table():
    return np.random.default_rng(0).normal(size=(900, 3))


def test_partial_fit_is_a_fit_on_the_window(make, table):  # noqa: F811
    living = make(window=400)
    for batch in np.split(table, 6):
        living.partial_fit(batch)
    assert np.array_equal(living.score_samples(table), make().fit(table[-400:]).score_samples(table))


def test_a_window_takes_in_a_new_category_and_forgets_an_old_one():
    def month(*sites):
        return pl.DataFrame({"site": sites * 200, "load": np.random.default_rng(0).normal(size=400)})

    model, asked = Ensemble(window=400, random_state=0), pl.DataFrame({"site": ["old", "new"], "load": 0.0})
    assert model.fit(month("main", "old")).predict(asked).tolist() == [1, -1]
    assert model.partial_fit(month("main", "new")).predict(asked).tolist() == [-1, 1]


def test_a_window_keeps_its_own_copy_of_the_rows(table):
    model, expected = IsolationForest(random_state=0), IsolationForest(random_state=0).fit(table).score_samples(table)
    model.partial_fit(batch := table[:450].copy())
    batch[:] = table[450:]
    assert np.array_equal(model.partial_fit(batch).score_samples(table), expected)


def test_like_rows_follow_a_mark_and_it_outlasts_the_window(table):
    harmless, subtle = table[:8] / 10 + [7, 0, 0], table[:8] / 10 + [0, -2, 1]
    model = Ensemble(random_state=0).fit(table)
    assert (model.predict(harmless) == -1).all() and (model.predict(subtle) == 1).all()
    model.mark(harmless[:2], outlier=False).mark(np.r_[subtle[:2], table[:20]], np.arange(22) < 2)
    for _ in range(2):
        assert (model.predict(harmless) == 1).all() and (model.predict(subtle) == -1).all()
        assert model.predict([[0, 0, -12]]) == -1 and (model.predict(table) == -1).mean() < 0.1
        model.partial_fit(table[:100])
    assert (model.fit(table).predict(harmless) == -1).all()


@pytest.mark.parametrize("labels", [-1, [1, -1], [True] * 3, "yes"])
def test_marks_are_booleans(table, labels):
    with pytest.raises(InputError, match="Expected True or False"):
        IsolationForest().fit(table).mark(table[:2], labels)


@pytest.mark.parametrize("kind", [*KINDS, outwood.TimeSeriesForest])
@pytest.mark.parametrize("raw", [False, True])
def test_a_saved_model_goes_on_as_before(kind, raw, table, tmp_path):
    table = expenses(rows=400)[0] if raw else table
    model = (kind() if kind is outwood.LocalOutlierFactor else kind(random_state=0)).fit(table[:300])
    if kind is not outwood.TimeSeriesForest:
        model.mark(table[:2], [True, False])
    model.save(tmp_path / "model")
    loaded = outwood.load(tmp_path / "model")
    assert type(loaded) is kind and loaded.get_params() == model.get_params()
    assert np.array_equal(loaded.decision_function(table), model.decision_function(table))
    assert np.array_equal(*(each.partial_fit(table[300:]).score_samples(table) for each in (loaded, model)))


@pytest.mark.parametrize("kind", [*KINDS, outwood.TimeSeriesForest])
def test_models_of_format_1_open(kind):
    rows = pl.read_parquet(SAVED / "rows.parquet")
    model = outwood.load(SAVED / f"{kind.__name__}.model")
    table = rows.select(*model.feature_names_in_)
    assert model.decision_function(table) == pytest.approx(rows[kind.__name__].to_numpy(), abs=1e-4)
    assert model.partial_fit(table).explain(table[:1]).columns == table.columns


def test_a_hybrid_is_saved_with_its_members_unless_they_are_foreign(table, tmp_path):
    model = outwood.SerialHybrid(IsolationForest(contamination=0.1), outwood.SCiForest(10)).fit(table)
    model.save(path := tmp_path / "model")
    assert np.array_equal(outwood.load(path).score_samples(table), model.score_samples(table))
    with pytest.raises(InputError, match="cannot be saved without pickle"):
        outwood.ParallelHybrid(ensemble.IsolationForest(n_estimators=5)).fit(table).save(path)
    assert isinstance(outwood.load(path), outwood.SerialHybrid)


def _swap_arrays(note):
    trees = note["model"]["parts"]["detector_"]["parts"]["trees"]["parts"]
    trees["children"], trees["columns"] = trees["columns"], trees["children"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda note: note.update(version=2), "newer Outwood"),
        (lambda note: note["model"].update(kind="Popen"), "damaged"),
        (lambda note: note["model"]["parts"].pop("detector_"), "damaged"),
        (_swap_arrays, "damaged"),
    ],
)
def test_an_edited_model_is_refused(table, tmp_path, edit, message):
    outwood.ExtendedIsolationForest(extension_level=1).fit(table).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        edit(note := json.loads(good.read("outwood.json")))
        for name in good.namelist():
            bad.writestr(name, json.dumps(note) if name == "outwood.json" else good.read(name))
    with pytest.raises(InputError, match=message):
        outwood.load(tmp_path / "bad")


def test_the_threshold_is_of_the_rows_as_they_were_at_fit_and_can_be_set(table):
    expected = IsolationForest(random_state=0).fit(table).offset_
    model = IsolationForest(random_state=0).fit(changing := table.copy())
    changing[:] = 9
    assert model.offset_ == expected
    model.offset_ = 0.0
    assert (model.predict(table) == -1).all()
