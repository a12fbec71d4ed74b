import numpy as np
import pytest
from scipy.sparse import csr_array

from covey.methods.graph import louvain, neighbour_graph
from tests.naive.graph import modularity


def ring_of_cliques(cliques, size):
    labels = np.arange(cliques * size) // size
    weights = (labels[:, None] == labels) - np.eye(len(labels))
    ends = np.arange(cliques) * size
    weights[ends, ends - 1] = weights[ends - 1, ends] = 1
    return weights, labels


def test_the_resolution_sets_the_size_of_the_communities():
    weights, cliques = ring_of_cliques(30, 5)
    fine, coarse = (louvain(csr_array(weights), r, np.random.default_rng(0)) for r in (3, 0.3))
    assert len(set(zip(fine, cliques, strict=True))) == fine.max() + 1 == 30
    assert len(set(zip(coarse, cliques, strict=True))) == 30
    assert 2 < coarse.max() + 1 < 15


@pytest.mark.parametrize("resolution", [0.5, 1, 4])
@pytest.mark.parametrize("seed", range(4))
def test_no_merge_or_move_to_a_neighbour_gains_much(seed, resolution):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.random((40, 40)) * (rng.random((40, 40)) < 0.15), 1)
    weights += weights.T
    labels = louvain(csr_array(weights), resolution, rng, rounds=5)
    found = modularity(weights, labels, resolution)
    for node, other in zip(*weights.nonzero(), strict=True):
        merged = np.where(labels == labels[node], labels[other], labels)
        moved = np.where(np.arange(40) == node, labels[other], labels)
        assert modularity(weights, merged, resolution) <= found + 1e-9
        assert modularity(weights, moved, resolution) <= found + 1e-3


def test_nodes_without_weight_stay_alone():
    graph = csr_array((np.zeros(2), ([0, 1], [1, 0])), (3, 3))
    assert louvain(graph, 1, np.random.default_rng(0)).tolist() == [0, 1, 2]


def test_an_edge_weighs_more_if_it_is_mutual_or_near():
    weights = neighbour_graph(np.array([[1, 2], [0, 2], [3, 0], [1, 0]])).toarray()
    assert (weights == weights.T).all()
    assert weights[0, 1] > weights[2, 3] > weights[1, 2] > 0
