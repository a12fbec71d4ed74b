from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.neighbors import kneighbors_graph

from covey import AgglomerativeClustering, CoveyError, CoveyWarning
from covey.methods.hierarchy import LINKAGES
from tests.awkward import clumps

X = np.random.default_rng(0).normal(size=(300, 3))
GRAPH = kneighbors_graph(X, 5)


def assert_as_scikit_learn(rows, k=6, **options):
    ours = AgglomerativeClustering(k, compute_distances=True, **options).fit(rows)
    theirs = cluster.AgglomerativeClustering(k, compute_distances=True, **options).fit(rows)
    merges = len(theirs.children_)
    assert_array_equal(ours.children_[:merges], np.sort(theirs.children_))
    assert_allclose(ours.distances_[:merges], theirs.distances_, atol=1e-12)
    for name in ("labels_", "n_clusters_", "n_connected_components_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))


def manhattan(a, b):
    return np.abs(a - b).sum()


@pytest.mark.parametrize("linkage", ["ward", "complete", "average", "single"])
def test_matches_scikit_learn(linkage):
    assert_as_scikit_learn(X, linkage=linkage, connectivity=GRAPH)
    assert_as_scikit_learn(X, None, linkage=linkage, connectivity=GRAPH, distance_threshold=1.1)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 120, "connectivity": GRAPH.toarray()},
        {"compute_full_tree": False, "connectivity": partial(kneighbors_graph, n_neighbors=6)},
        {"metric": "cosine", "linkage": "average", "connectivity": GRAPH},
        {"metric": manhattan, "linkage": "complete", "connectivity": GRAPH},
    ],
)
def test_options_match_scikit_learn(options):
    assert_as_scikit_learn(X, **options)


@pytest.mark.parametrize("channels", [1, 3])
def test_ward_breaks_the_ties_of_an_image_as_scikit_learn_does(channels):
    pixels = np.random.default_rng(0).integers(100, 104, size=(1200, channels))
    assert_as_scikit_learn(pixels, connectivity=grid_to_graph(30, 40))


@pytest.mark.parametrize("linkage", LINKAGES)
def test_a_complete_graph_constrains_nothing(linkage):
    model = AgglomerativeClustering(linkage=linkage, connectivity=np.ones((60, 60))).fit(X[:60])
    assert_allclose(model.linkage_matrix_, hierarchy.linkage(X[:60], linkage))


@pytest.mark.parametrize(
    ("metric", "linkage"), [("euclidean", "ward"), ("l1", "single"), ("precomputed", "average")]
)
def test_components_are_joined_by_their_closest_rows(metric, linkage):
    rows = clumps(120, 2)
    options = {"metric": metric, "linkage": linkage, "connectivity": kneighbors_graph(rows, 1)}
    given = cdist(rows, rows) if metric == "precomputed" else rows
    with pytest.warns(CoveyWarning, match="the number of connected components"):
        assert_as_scikit_learn(given, **options)


@pytest.mark.parametrize(("shift", "scale"), [(1.7e12, 1), (0, 2.0**486), (0, 2.0**-500)])
def test_ward_loses_no_digits_far_from_one(shift, scale):
    rows, model = np.round(X * 1000), AgglomerativeClustering(connectivity=GRAPH)
    expected = model.fit(rows).linkage_matrix_[:, 2]
    heights = model.fit(rows * scale + shift).linkage_matrix_[:, 2]
    assert_allclose(heights, expected * scale, rtol=1e-11)


def test_sparse_rows_have_edges_but_no_centres():
    model = AgglomerativeClustering(5, linkage="average", connectivity=GRAPH)
    assert_array_equal(model.fit_predict(sparse.csr_array(X)), model.fit_predict(X))
    with pytest.raises(CoveyError, match="need dense rows"):
        model.set_params(linkage="ward").fit(sparse.csr_array(X))
