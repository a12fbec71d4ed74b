import numpy as np
import pytest

from covey import CoveyError, choose_k

EIGHT_GROUPS = np.array([[100 * group + i] for group in range(8) for i in range(10)])


@pytest.mark.parametrize("k_max", [10, 20, 50])
def test_the_recommendation_does_not_depend_on_k_max(k_max):
    assert choose_k(EIGHT_GROUPS, k_max).k == 8
    assert choose_k(np.arange(80)[:, None], k_max).k == 1


def test_matches_r(four_groups, r_answers):
    choice = choose_k(four_groups, 8)
    np.testing.assert_allclose(choice.within, r_answers["best_wss_k1_to_8"], rtol=0.005)
    assert choice.picks["explained"] == r_answers["first_k_explaining_90_percent"]
    assert choice.k == choice.picks["silhouette"] == choice.picks["gap"] == 4
    assert choose_k(four_groups, 8, explained=0.8).picks["explained"] == 3


@pytest.mark.parametrize("shape", [(300, 2), (300, 12), (20_000, 3)])
def test_one_gaussian_is_one_cluster_and_the_curve_never_rises(shape):
    choice = choose_k(np.random.default_rng(0).normal(size=shape))
    assert choice.k == 1
    assert (np.diff(choice.within) < 0).all()


def test_the_curve_stops_at_the_number_of_distinct_rows():
    assert choose_k([[3], [3], [3], [8], [8], [8]]).within.tolist() == [37.5, 0]
    assert choose_k(np.ones((5, 2))).k == 1


def test_a_percentage_is_refused():
    with pytest.raises(CoveyError, match="90"):
        choose_k(EIGHT_GROUPS, explained=90)
