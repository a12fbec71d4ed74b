import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree

from covey.methods.peaks import Graph, find_peaks
from tests.naive import auto as naive


@pytest.mark.parametrize("scale", [5, 9])
@pytest.mark.parametrize("columns", [3, 6])
def test_prominences_match_the_naive_reference(scale, columns):
    X = np.random.default_rng(columns).normal(size=(110, columns))
    X[:50, 0] += 6
    peaks = find_peaks(Graph.of(X), (scale,))
    assert peaks.prominences == pytest.approx(naive.prominences(X, peaks.edges, scale))


def test_the_tree_is_the_least_one_of_mutual_reachability():
    X = np.random.default_rng(0).normal(size=(90, 2))
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    radii = np.sort(distances, axis=1)[:, 1]
    reaches = np.maximum(distances, np.maximum.outer(radii, radii))
    edges = find_peaks(Graph.of(X), (2,)).edges
    assert reaches[*edges.T].sum() == pytest.approx(minimum_spanning_tree(reaches).sum())


@pytest.mark.parametrize("scales", [(), (2, 4, 8), (8, 16)])
def test_a_cut_parts_clusters_rather_than_strays(scales):
    X = np.random.default_rng(1).normal(size=(122, 2))
    X[60:120, 0] += 12
    X[120:] = [[-80, 0], [90, 0]]
    peaks = find_peaks(Graph.of(X), scales)
    assert peaks.cut(2).tolist() == [0] * 60 + [1] * 60 + [0, 1]
    assert peaks.above_passes(2)[:120].all()
    assert not peaks.above_passes(2)[120:].any()


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_dimension_is_that_of_the_shape_and_not_of_the_table(dimension):
    rng = np.random.default_rng(2)
    X = rng.random((1500, dimension)) @ np.linalg.qr(rng.normal(size=(6, 6)))[0][:dimension]
    assert Graph.of(X).dimension() == pytest.approx(dimension, rel=0.12)
