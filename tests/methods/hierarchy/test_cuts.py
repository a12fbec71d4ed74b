import numpy as np
import pytest
from scipy.cluster import hierarchy

from covey import CoveyError, cut, linkage
from covey.methods.hierarchy import LINKAGES

PAIR_AND_ONE = [[0, 1, 1.0, 2], [2, 3, 5.0, 3]]


def by_first_row(labels):
    numbers = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


@pytest.fixture(params=LINKAGES)
def tree(request):
    return linkage(np.random.default_rng(0).integers(9, size=(80, 3)), request.param)


def test_k_undoes_the_last_merges_even_where_heights_tie(tree):
    labels = np.arange(80)
    for step, (a, b) in enumerate(tree[:, :2]):
        labels[(labels == a) | (labels == b)] = 80 + step
        assert cut(tree, 79 - step).tolist() == by_first_row(labels)
    assert cut(tree, 80).tolist() == list(range(80))


def test_height_follows_fcluster(tree):
    for height in [*tree[:, 2], *tree[:, 2] * 0.999, np.inf]:
        expected = hierarchy.fcluster(tree, height, "distance")
        assert cut(tree, height=height).tolist() == by_first_row(expected)


def test_a_tree_as_deep_as_its_rows():
    Z = linkage(np.arange(50_000.0)[:, None] ** 2, "single")
    assert Z[:, 3].tolist() == list(range(2, 50_001))
    assert np.bincount(cut(Z, 3)).tolist() == [49_998, 1, 1]


@pytest.mark.parametrize(
    ("Z", "options", "message"),
    [
        (PAIR_AND_ONE, {}, "exactly one"),
        (PAIR_AND_ONE, {"k": 2, "height": 1}, "exactly one"),
        (PAIR_AND_ONE, {"k": 0}, "not 0"),
        (PAIR_AND_ONE, {"k": 4}, "k=4 is more"),
        (PAIR_AND_ONE, {"height": np.nan}, "not nan"),
        ([[0, 1, 1.0]], {"k": 1}, r"\(1, 3\)"),
        ([[0, 1, 1.0, 2], [2, 9, 5.0, 3]], {"k": 1}, r"Z\[1\]"),
        ([[0, 1, 1.0, 2], [1, 3, 5.0, 3]], {"k": 1}, r"Z\[0\]"),
        ([[0, np.nan, 1.0, 2]], {"k": 1}, r"Z\[0\]"),
        ([[0, 1, np.nan, 2]], {"k": 1}, r"Z\[0\]"),
    ],
)
def test_bad_input_is_named(Z, options, message):
    with pytest.raises(CoveyError, match=message):
        cut(Z, **options)
