import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covey.measures.stability import best_jaccard, draw_from_each, stability
from covey.methods.kmeans import kmeans
from tests.naive import auto as naive


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(-1, 4)), min_size=1))
def test_jaccard_matches_the_naive_reference(pairs):
    labels, others = np.array(pairs).T
    expected = naive.best_jaccard(labels, others, 4)
    assert best_jaccard(labels, others, 4) == pytest.approx(expected, nan_ok=True)


def test_a_real_cluster_is_stable_and_halves_of_a_round_one_less_so():
    X = np.random.default_rng(0).normal(size=(400, 5))
    X[:100] += 20

    def recluster(rows, share):
        assert share == len(rows) / len(X)
        return kmeans(rows, 3).labels

    labels = recluster(X, 1)
    values = stability(X, labels, recluster)
    assert values[labels[0]] == 1
    assert np.delete(values, labels[0]).max() < 0.9


def test_a_cluster_that_dissolves_into_noise_scores_nothing():
    X = np.arange(100.0)[:, None]
    labels = (X[:, 0] >= 50).astype(int)
    assert stability(X, labels, lambda rows, _: np.where(rows[:, 0] < 50, 0, -1)).tolist() == [1, 0]


def test_a_draw_keeps_small_clusters():
    labels = np.repeat([-1, 0, 1], [1000, 100_000, 12])
    drawn = labels[draw_from_each(labels, 2000, np.random.default_rng(0))]
    assert np.count_nonzero(drawn == 1) == 12
    assert len(drawn) == pytest.approx(2000, rel=0.1)
