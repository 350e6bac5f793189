import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from expenses import expenses
from sklearn.metrics import roc_auc_score
from test_estimators import make  # noqa: F401

from outwood import Ensemble, InputError


@pytest.fixture(scope="module")
def claims():
    table, fault = expenses(rows=3000)
    return table, fault, Ensemble(random_state=0).fit(table)


def test_every_estimator_takes_a_raw_table(make):  # noqa: F811
    table, fault = expenses(rows=600)
    assert roc_auc_score(fault != "", -make().fit(table).score_samples(table)) > 0.85


def test_odd_amounts_and_pairings_are_flagged_and_explained_in_their_own_columns(claims):
    table, fault, model = claims
    assert roc_auc_score(fault != "", -model.score_samples(table)) > 0.99
    assert (model.predict(table)[fault == ""] == -1).mean() < 0.01
    amounts, pairings = (model.explain(table[fault == each]) for each in ("amount", "pairing"))
    assert list(amounts.columns) == list(table.columns) and amounts.index.equals(table.index[fault == "amount"])
    assert set(amounts.idxmax(axis=1)) == {"amount"} and set(pairings.idxmax(axis=1)) <= {"team", "kind"}


def test_pandas_and_polars_agree_and_a_batch_changes_nothing(claims):
    table, _, model = claims
    frame, scores = pl.from_pandas(table), model.score_samples(table)
    assert Ensemble(random_state=0).fit(frame).score_samples(frame) == pytest.approx(scores)
    assert [model.score_samples(table[row : row + 1])[0] for row in range(20)] == pytest.approx(scores[:20], abs=1e-5)
    assert model.explain(frame[:2]).columns == frame.columns


@pytest.mark.parametrize(
    ("column", "value", "odd"),
    [
        ("team", "a team that was never seen", True),
        ("id", "E9-999999", False),
        ("id", "an id that is far longer than any other", True),
        ("filed", pd.Timestamp("2024-03-05 03:00"), True),
        ("filed", pd.Timestamp("2024-03-03 11:00"), True),
        ("filed", pd.Timestamp("1970-01-01 11:00"), True),
        ("filed", pd.Timestamp("2025-04-01 11:00"), False),
        *((column, None, False) for column in ("team", "kind", "amount", "receipt", "filed")),
    ],
)
def test_what_is_odd_in_a_new_row(claims, column, value, odd):
    table, _, model = claims
    complete = table.dropna()
    usual = complete.iloc[model.score_samples(complete).argsort()[-20:]].assign(**{column: value})
    assert (model.predict(usual) == (-1 if odd else 1)).all()
    if odd:
        assert set(model.explain(usual).idxmax(axis=1)) == {column}


def test_a_rare_pairing_stands_out_with_no_number_in_the_table(make):  # noqa: F811
    table = pl.DataFrame({"os": ["mac", "windows"] * 500 + ["mac"], "browser": ["safari", "edge"] * 500 + ["edge"]})
    assert list(np.flatnonzero(make().fit_predict(table) == -1)) == [1000]


def test_a_gap_does_not_make_a_row_odd_or_hide_an_outlier():
    random = np.random.default_rng(0)
    table = random.choice([-5, 5, 20], (2000, 1)) + random.normal(0, 0.3, (2000, 4))
    model = Ensemble(random_state=0).fit(table)
    gappy = np.where(random.random(table.shape) < 0.2, np.nan, table)
    assert (model.predict(gappy) == -1).mean() < 0.02 and np.isnan(gappy).any()
    odd = np.array([[np.nan, 5, 5, 60]])
    assert model.predict(odd) == -1 and model.fit(gappy).predict(odd) == -1
    assert model.explain(odd)[0, 0] == 0 and model.explain(odd).argmax() == 3


def test_columns_as_people_keep_them():
    amounts = np.r_[np.random.default_rng(0).uniform(10, 20, 299), 900].round(2)
    table = pd.DataFrame(
        {
            "empty": None,
            "gaps": np.nan,
            "mixed": [1, "a", 2.5] * 100,
            "day": [dt.date(2024, 1, 1 + each % 28) for each in range(300)],
            "clock": [dt.time(9 + each % 8) for each in range(300)],
            "zoned": pd.date_range("2024", periods=300, freq="h", tz="Asia/Tokyo"),
            "took": pd.to_timedelta(np.arange(300), "s"),
            "maybe": [True, False, None] * 100,
            "count": pd.array([1, 2, None] * 100, "Int64"),
            "coded": pd.Categorical([1, 2, 3] * 100),
        }
    )
    for spelled in (amounts, map(str, amounts), (Decimal(str(each)) for each in amounts)):
        model = Ensemble(random_state=0).fit(full := table.assign(amount=list(spelled)))
        assert model.score_samples(full).argmin() == 299 and model.explain(full[-1:]).iloc[0].idxmax() == "amount"


def test_what_cannot_be_read_is_named(claims):
    table, _, model = claims
    for bad, message in [
        (table.assign(amount="lots"), "'amount' held numbers at fit"),
        (table.assign(filed="soon"), "'filed' held times at fit"),
        (table.assign(amount=np.inf), "'amount' has infinity in row 0"),
        (table.assign(team=[[1]] * len(table)), "'team' holds objects"),
        (table[:0], "no rows"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(bad)
