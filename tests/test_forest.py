import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outwood.outliers.algorithms.forests.isolation import Forest


def c(n):
    return 0 if n <= 1 else 1 if n == 2 else 2 * (np.log(n - 1) + 0.5772156649) - 2 * (n - 1) / n


def plain_score(forest, row):
    """Follow the row down each tree, one node at a time."""
    trees, lengths = forest.trees, []
    placed = ((row - forest.centre) * forest.factor).astype(trees.thresholds.dtype).astype(float)
    for node in np.cumsum(trees.sizes) - trees.sizes:
        while True:
            values = placed[trees.columns[node]]
            side = int((values[0] if len(values) == 1 else values @ trees.weights[node]) > trees.thresholds[node])
            if not trees.children[node, side]:
                break
            node += trees.children[node, side]
        lengths.append(trees.lengths[node, side])
    return 2 ** (-np.mean(lengths, dtype=float) / c(forest.sample))


@given(
    seed=st.integers(0, 999),
    rows=st.integers(2, 300),
    width=st.integers(1, 9),
    level=st.integers(-1, 8),
    whole=st.booleans(),
)
def test_the_kernel_agrees_with_a_plain_walk(seed, rows, width, level, whole):
    table = np.random.default_rng(seed).normal(size=(rows + 20, width))
    table = table.round() if whole else table
    forest = Forest(trees=6, level="classic" if level < 0 else level % width, seed=seed).fit(table[:rows])
    assert forest.score(table) == pytest.approx([plain_score(forest, row) for row in table], rel=1e-6)


def test_scores_have_their_closed_form():
    # The first cut isolates the odd row. A classic tree then stops; level 0 runs to the height limit.
    table = np.r_[np.zeros(255), 1.0][:, None]
    assert Forest(level="classic").fit(table).score(table[-2:]) == pytest.approx(
        2 ** -(np.array([1 + c(255), 1]) / c(256))
    )
    assert Forest(level=0).fit(table).score(table[-2:]) == pytest.approx(2 ** -(np.array([8 + c(255), 1]) / c(256)))


def test_copies_stay_together_under_hyperplanes():
    table = np.r_[np.full((100, 4), 0.1), np.random.default_rng(0).normal(9, 1, (156, 4))]
    assert Forest().fit(table).score(table[:1])[0] < 2 ** -(c(100) / c(256))


def test_hyperplanes_remove_the_classic_forests_bands():
    blob = np.random.default_rng(0).normal(size=(2000, 2))
    angles = np.linspace(0, 2 * np.pi, 200)
    ring = 5 * np.c_[np.cos(angles), np.sin(angles)]
    classic, extended = (Forest(trees=400, level=level).fit(blob).score(ring).std() for level in ("classic", "full"))
    assert extended < classic / 2


def test_neither_threads_nor_neighbouring_rows_change_a_score():
    table = np.random.default_rng(0).normal(size=(20_001, 5))
    one, many = (Forest(threads=threads).fit(table) for threads in (1, 3))
    assert np.array_equal(one.score(table), many.score(table))
    assert np.array_equal(one.score(table)[77:90], one.score(table[77:90]))


@pytest.mark.parametrize("level", ["classic", "full"])
def test_very_large_trees_agree_with_a_plain_walk(level):
    table = np.random.default_rng(0).uniform(size=(40_000, 3))
    forest = Forest(trees=3, sample=40_000, level=level).fit(table)
    assert forest.trees.sizes.mean() > 2000
    assert forest.score(table[:200]) == pytest.approx([plain_score(forest, row) for row in table[:200]], rel=1e-6)


@pytest.mark.parametrize("level", [130, "full"])
def test_hyperplanes_over_many_columns_are_exactly_those_of_the_usual_loops(level, monkeypatch):
    """Wide tables take other kernels. Copies lie on the cuts, where rounding could tell."""
    table = np.random.default_rng(0).normal(size=(600, 150))
    table[:300] = table[0]
    wide = Forest(trees=20, level=level).fit(table)
    scores = wide.score(table)
    monkeypatch.setattr("outwood.outliers.algorithms.forests.trees.FEWEST_DENSE", 151)
    usual = Forest(trees=20, level=level).fit(table)
    assert all(map(np.array_equal, wide.trees, usual.trees))
    assert np.array_equal(scores, usual.score(table))
    weights = wide.trees.weights[wide.trees.weights.any(axis=1)]
    assert (weights.mean(), weights.std(), (weights**4).mean()) == pytest.approx((0, 1, 3), abs=0.1)


@pytest.mark.parametrize("level", ["classic", 0, 4, "full"])
@pytest.mark.parametrize("kind", ["smooth", "whole", "far"])
def test_a_large_table_gets_exactly_the_scores_of_its_parts(level, kind):
    """Many rows at once take other kernels. Whole numbers lie on the cuts, where rounding could tell."""
    random = np.random.default_rng(0)
    table = random.normal(size=(40_000, 7))
    table = {"smooth": table, "whole": (4 * table).round(), "far": table * 10.0 ** random.integers(-3, 35, (40_000, 1))}
    forest = Forest(trees=60, level=level).fit(table["whole" if kind == "whole" else "smooth"])
    parts = [forest.score(part) for part in np.split(table[kind], 8)]
    unused = len(pickle.dumps(forest))
    for _ in range(2):
        assert np.array_equal(forest.score(table[kind]), np.concatenate(parts))
    # What it laid out for this processor must not reach another.
    assert len(pickle.dumps(forest)) == unused


@pytest.mark.parametrize(
    ("level", "trees", "shape"),
    [
        (0, 300, lambda noise: noise),
        ("classic", 100, lambda noise: noise / 100 + 5 * (noise > 0.5)),
        ("classic", 100, lambda noise: np.c_[noise, np.zeros(len(noise))]),
        ("full", 20, lambda noise: noise + 1000 * (noise[:, :1] > 0)),
    ],
    ids=["many thresholds", "crowded thresholds", "a column with none", "most rows near a hyperplane"],
)
def test_the_shortcuts_are_exact_on_tables_that_do_not_suit_them(level, trees, shape):
    table = shape(np.random.default_rng(0).normal(size=(33_333, 4)))
    forest = Forest(trees=trees, level=level, threads=1).fit(table)
    assert np.array_equal(forest.score(table), np.concatenate([forest.score(part) for part in np.split(table, 41)]))
