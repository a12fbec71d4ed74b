import numpy as np
import pytest

from covey import CoveyError, hopkins
from covey.engines.rows import LocalRows
from covey.measures.hopkins import compare_draws
from tests.awkward import KINDS, clumps, table
from tests.naive import density as naive
from tests.split_rows import SplitRows


@pytest.mark.parametrize(("power", "expected"), [(1, 0.8), (2, 34 / 36)])
def test_the_worked_example(power, expected):
    rows, uniform = np.array([[0.0, 0], [1, 0], [9, 8], [10, 8]]), np.array([[4.0, 4], [9, 5]])
    result = compare_draws(LocalRows(rows), rows[[0, 2]], uniform, power)
    assert result.statistic == pytest.approx(expected)


def test_follows_the_definition_over_many_blocks():
    X, uniform = np.round(clumps(40_000, 30) / 4), clumps(10, 30, 1) / 4
    u, w = naive.distances(uniform, X).min(axis=1), np.sort(naive.distances(X[:10], X))[:, 1]
    result = compare_draws(LocalRows(X), X[:10], uniform, 1)
    assert result.statistic == pytest.approx(u.sum() / (u.sum() + w.sum()))


@pytest.mark.parametrize("n", [2, 5, 1000, 9000])
def test_parts_give_the_same_answer(n):
    X = clumps(n, 3)
    assert hopkins(SplitRows(X)) == hopkins(X)


@pytest.mark.parametrize("power", [1, "d"])
@pytest.mark.parametrize("columns", [2, 8])
def test_the_p_value_is_calibrated(columns, power):
    rng = np.random.default_rng(0)
    p = np.array([hopkins(rng.random((250, columns)), None, power, s).p_value for s in range(600)])
    assert 0.02 < (p < 0.05).mean() < 0.075
    assert 0.4 < (p < 0.5).mean() < 0.56


def test_rows_made_from_the_same_seed_are_still_uniform():
    for n in range(1000, 1008):
        assert 0.4 < hopkins(np.random.default_rng(0).random((n, 2))).statistic < 0.6


def test_one_round_cloud_is_not_uniform_and_a_lattice_is_too_regular():
    clouds = [np.random.default_rng(seed).normal(size=(500, 2)) for seed in range(20)]
    results = [hopkins(cloud, power="d") for cloud in clouds]
    assert np.mean([result.statistic for result in results]) == pytest.approx(0.89, abs=0.04)
    assert hopkins(clumps(500, 2)).p_value < 1e-6
    assert hopkins(np.indices((20, 20)).reshape(2, -1).T).statistic < 0.35


@pytest.mark.parametrize("kind", KINDS)
def test_no_table_gives_nan(kind):
    result = hopkins(table(kind), power="d")
    assert 0 <= result.statistic <= 1
    assert 0 <= result.p_value <= 1


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [(1, {}, "at least 2 rows"), (9, {"n_samples": 10}, "=10"), (9, {"power": "D"}, "'D'")],
)
def test_bad_input_is_refused(n, options, message):
    with pytest.raises(CoveyError, match=message):
        hopkins(clumps(n, 2), **options)
