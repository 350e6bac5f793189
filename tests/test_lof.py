import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import neighbors

from outwood import LocalOutlierFactor
from outwood.outliers.algorithms.neighbours import kd_tree
from outwood.outliers.algorithms.neighbours.lof import Lof


def cloud(seed, rows, width):
    return np.random.default_rng(seed).normal(size=(rows, width))


@pytest.mark.filterwarnings("ignore:n_neighbors")
@given(seed=st.integers(0, 999), rows=st.integers(2, 900), width=st.integers(1, 30), k=st.integers(1, 40))
def test_without_copies_it_is_scikit_learns(seed, rows, width, k):
    table, new = cloud(seed, rows, width), 2 * cloud(seed + 1, 50, width)
    ours, theirs = (kind(k, novelty=True).fit(table) for kind in (LocalOutlierFactor, neighbors.LocalOutlierFactor))
    assert ours.negative_outlier_factor_ == pytest.approx(theirs.negative_outlier_factor_, rel=1e-4)
    assert ours.score_samples(new) == pytest.approx(theirs.score_samples(new), rel=1e-4)


@given(seed=st.integers(0, 999), width=st.integers(1, 12), shape=st.sampled_from(["lattice", "needles", "tail"]))
def test_the_search_is_exact_where_float32_is_not(seed, width, shape):
    noise = cloud(seed, 700, width)
    points = {"lattice": noise.round() / 8, "needles": noise.round() / 8 + noise * 1e-9, "tail": noise**15 / 1e9}[shape]
    tree, order = kd_tree.build(points, np.arange(700))
    near, distances = kd_tree.nearest(tree, points, np.argsort(order), 7, threads=2)
    squares = sum((points[:, None, column] - points[:, column]) ** 2 for column in range(width))
    np.fill_diagonal(squares, np.inf)
    expected = np.argsort(squares, axis=1, kind="stable")[:, :7]
    assert np.array_equal(order[near], expected)
    assert np.array_equal(distances, np.sqrt(np.take_along_axis(squares, expected, axis=1)))


@pytest.mark.parametrize("shape", ["smooth", "lattice", "far rows", "needles"])
def test_many_queries_in_many_columns_find_what_a_few_do(shape):
    """Many at once may scan a grid, which must lose no neighbour to rounding, to clipping or to a tie."""
    noise = cloud(0, 4500, 21)
    points = {
        "smooth": noise / 16,
        "lattice": noise.round() / 16,
        "far rows": noise * np.where(np.arange(4500) % 300, 1e-3, 0.1)[:, None],
        "needles": noise[np.arange(4500) // 12] / 16 + noise * 1e-5,
    }[shape]
    tree, order = kd_tree.build(points, np.arange(4500))
    own = np.argsort(order)
    near, distances = kd_tree.nearest(tree, points, own, 14, threads=2)
    few = kd_tree.nearest(tree, points[::5].copy(), own[::5].copy(), 14, threads=1)
    assert np.array_equal(near[::5], few[0]) and np.array_equal(distances[::5], few[1])


@given(seed=st.integers(0, 999), k=st.integers(1, 10))
def test_copies_count_as_weights(seed, k):
    places, counts = cloud(seed, 60, 3), np.random.default_rng(seed).geometric(0.1, 60)
    table, place_of = places.repeat(counts, axis=0), np.arange(60).repeat(counts)
    k_distance = np.sort(np.linalg.norm(places[:, None] - places, axis=2), axis=1)[:, k][place_of]
    distance = np.linalg.norm(table[:, None] - table, axis=2)
    near = (distance <= k_distance[:, None]) & ~np.eye(len(table), dtype=bool)
    density = near.sum(axis=1) / (near * np.maximum(distance, k_distance)).sum(axis=1)
    expected = (near @ density) / near.sum(axis=1) / density
    assert -LocalOutlierFactor(k).fit(table).negative_outlier_factor_ == pytest.approx(expected)


@pytest.mark.parametrize("others", [0, 5, 19, 20, 21, 39, 40, 300])
def test_with_200_copies_a_far_point_still_scores_highest(others):
    table = np.r_[np.zeros((200, 3)), cloud(0, others, 3), np.full((1, 3), 30.0)]
    factors = -LocalOutlierFactor().fit(table).negative_outlier_factor_
    assert np.isfinite(factors).all() and factors[-1] > max(factors[:-1].max(), 1.5)
    assert factors[0] < 1.1


def test_the_order_of_tied_rows_changes_nothing():
    table = np.random.default_rng(0).poisson(1, (3000, 5))
    forwards, backwards = (LocalOutlierFactor().fit(rows).negative_outlier_factor_ for rows in (table, table[::-1]))
    assert np.array_equal(forwards, backwards[::-1])


def test_surveying_lazily_gives_the_same_factors():
    table = np.random.default_rng(0).poisson(2, (5000, 6))
    asked = np.r_[table[:30], table[30:60] + 0.5]
    assert Lof(lazy=True).fit(table).factors(asked) == pytest.approx(Lof().fit(table).factors(asked), rel=1e-12)
