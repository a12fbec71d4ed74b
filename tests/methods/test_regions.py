import numpy as np
import pytest

from covey.methods.regions import Graph, find_regions
from tests.naive import auto as naive


@pytest.mark.parametrize("columns", [1, 2, 6])
def test_strengths_match_the_naive_reference(columns):
    X = np.random.default_rng(columns).normal(size=(110, columns))
    X[:50, 0] += 6
    basins, joins, strengths = find_regions(Graph.of(X))
    members = [set(np.flatnonzero(basins == basin)) for basin in range(len(joins) + 1)]
    held, widths = np.full(len(members), -np.inf), np.zeros(len(members))
    for (kept, absorbed), strength in zip(joins[::-1], strengths[::-1], strict=True):
        thinner, wider = sorted(widths[[kept, absorbed]])
        border, links = naive.measure_border(X, members[kept], members[absorbed], thinner)
        widths[kept] = max(wider, links)
        held[kept] = max(held[kept], held[absorbed], border)
        members[kept] |= members[absorbed]
        assert strength == pytest.approx(held[kept])
    assert len(members[0]) == len(X)


def test_a_cut_parts_clusters_rather_than_strays():
    X = np.random.default_rng(1).normal(size=(122, 2))
    X[60:120, 0] += 12
    X[120:] = [[-80, 0], [90, 0]]
    assert find_regions(Graph.of(X)).cut(2).tolist() == [0] * 60 + [1] * 60 + [0, 1]


def test_a_neck_is_a_border_even_where_the_density_is_level():
    square = np.mgrid[:15, :15].reshape(2, -1).T
    X = np.vstack([square, square + np.array([15, 13])]) * 1.0
    X += np.random.default_rng(0).normal(0, 0.05, X.shape)
    regions = find_regions(Graph.of(X))
    assert regions.strengths[0] > 0 > regions.strengths[1]
    assert np.mean(regions.cut(2) == np.repeat([0, 1], 225)) > 0.97


@pytest.mark.parametrize("X", [[[1.0], [2.0]], np.ones((40, 2))])
def test_tiny_and_level_tables_have_finite_strengths(X):
    regions = find_regions(Graph.of(np.array(X)))
    assert np.isfinite(regions.strengths).all()
    assert regions.cut(1).tolist() == [0] * len(X)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_dimension_is_that_of_the_shape_and_not_of_the_table(dimension):
    rng = np.random.default_rng(2)
    X = rng.random((1500, dimension)) @ np.linalg.qr(rng.normal(size=(6, 6)))[0][:dimension]
    assert Graph.of(X).dimension() == pytest.approx(dimension, rel=0.12)
