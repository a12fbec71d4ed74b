import numpy as np
import pytest
from scipy.spatial.distance import cdist

from benchmarks.harness import blobs
from covey.core.errors import CoveyWarning
from covey.core.threads import limit_threads
from covey.engines.rows import LocalRows
from covey.methods.kmeans import elkan, kmeans, starts
from covey.methods.kmeans.split_merge import _cheapest_merges, split_and_merge
from covey.methods.kmeans.tracker import LocalTracker

DISTORTIONS = {
    "plain": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "huge": lambda X: X * 1e148,
    "tiny": lambda X: X * 1e-150,
    "shifted": lambda X: X + 1e9,
    "signs": np.sign,  # every sum of products is as great as it can be
    "one wide column": lambda X: X * np.r_[300, np.ones(X.shape[1] - 1)],
    "outlier": lambda X: np.r_[X[1:], X[:1] * 1e30],
    "all equal": lambda X: X * 0 + 3,
}


def nearest(rows, centres):
    return cdist(rows, centres, "sqeuclidean").argmin(axis=1)


@pytest.mark.parametrize("columns", [5, 64, 150])
@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_bounds_miss_no_move_as_centres_creep_and_jump(columns, distortion, monkeypatch):
    monkeypatch.setattr(elkan, "_EXACT_COST", 0)  # never give up on 8 bits
    rows, rng = DISTORTIONS[distortion](blobs(701, columns, 20, 15)[0]), np.random.default_rng(0)
    labels, centres = np.zeros(701, np.uint32), rows[:37].astype(float)
    bounds = elkan.ElkanBounds(rows, labels)
    for turn, jumps in enumerate([0, 0, 0, 3, 0, 0, 37, 0, 1, 0]):
        before = labels.copy()
        (moves,) = bounds.reassign(centres, True)
        table = cdist(rows, centres, "sqeuclidean")
        # Among signs, distances can differ by only the order in which their columns are added.
        slack = 1e-14 if distortion == "signs" else 0
        assert (table[np.arange(701), labels] <= table.min(axis=1) * (1 + slack)).all(), turn
        assert slack or (labels == table.argmin(axis=1)).all()
        assert moves.tolist() == [
            [i, labels[i], before[i]] for i in np.flatnonzero(labels != before)
        ]
        centres = centres + (rows[rng.integers(700, size=37)] - centres) * 0.03
        centres[rng.permutation(37)[:jumps]] = rows[rng.integers(700, size=jumps)]


def test_rows_a_hair_from_a_border_get_their_true_centre(monkeypatch):
    monkeypatch.setattr(elkan, "_EXACT_COST", 0)
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(70, 100))
    one, other = centres[rng.integers(70, size=(2, 1100))]
    hairs = rng.choice([-1, 1], (1100, 1)) * 10 ** rng.uniform(-10, -1, (1100, 1))
    rows, labels = (one + other) / 2 + (one - other) * hairs, np.zeros(1100, np.uint32)
    elkan.ElkanBounds(rows, labels).reassign(centres, False)
    assert (labels == nearest(rows, centres)).all()


@pytest.mark.parametrize("factor", [1e-9, 1e20])
def test_the_tracker_goes_on_where_8_bits_cannot(factor):
    rows, _ = blobs(1100, 160, 200, 15)
    tracker = LocalTracker(rows, None)
    tracker.assign(rows[:200])
    assert isinstance(tracker._reassigner, elkan.ElkanBounds)
    tracker.sums(fresh=True)
    before, centres = tracker.labels.copy(), rows[300] + (rows[:200] - rows[300]) * factor
    assert tracker.assign(centres) == np.count_nonzero(nearest(rows, centres) != before)
    assert (tracker.labels == nearest(rows, centres)).all()
    assert (tracker.sums(fresh=False)[:, -1] == np.bincount(tracker.labels, minlength=200)).all()


@pytest.mark.parametrize("columns", [2, 160])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_a_large_start_finds_every_cluster_on_any_threads(columns, init, monkeypatch):
    monkeypatch.setattr(starts, "LARGE_PASS", 0)
    rows, truth = blobs(4000, columns, 200, 500_000)
    fits = []
    for threads in (1, 3):
        with limit_threads(threads):
            fits.append(kmeans(rows, 200, init=init))
    assert len(set(zip(truth, fits[0].labels, strict=True))) == 200
    assert (fits[0].centres == fits[1].centres).all()


def test_a_large_start_copes_with_few_distinct_rows_and_zero_weights(monkeypatch):
    monkeypatch.setattr(starts, "LARGE_PASS", 0)
    with pytest.warns(CoveyWarning, match="5 distinct rows"):
        fit = kmeans(np.arange(60.0)[:, None] % 10, 20, weights=np.arange(60) % 2)
    assert fit.inertia == 0


def test_merges_are_priced_by_the_rise_in_the_sum_of_squares():
    rng = np.random.default_rng(0)
    centres, weights = rng.normal(size=(45, 3)), rng.integers(1, 9, 45).astype(float)
    rises = cdist(centres, centres, "sqeuclidean") * np.outer(weights, weights)
    rises = rises / np.add.outer(weights, weights) + np.diag(np.full(45, np.inf))
    partners, costs = _cheapest_merges(centres, weights)
    assert (partners == rises.argmin(axis=1)).all()
    np.testing.assert_allclose(costs, rises.min(axis=1))


def test_splits_and_merges_find_groups_that_lloyds_loop_misses():
    rows = (100 * np.arange(8)[:, None] + np.arange(10.0)).reshape(-1, 1)
    assert kmeans(rows, 8, init=rows[:8]).inertia > 10_000
    centres = split_and_merge(LocalRows(rows), rows[:8], np.random.default_rng(0))
    assert np.square(rows - centres.T).min(axis=1).sum() == pytest.approx(660)
