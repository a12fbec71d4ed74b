import os
import subprocess
import sys

import numpy as np
import pytest

from covey.methods.kmeans import hartigan, swaps
from covey.methods.kmeans.starts import TiledSample
from tests import awkward
from tests.naive import kmeans as naive


def settled(rows, weights, k):
    sample = TiledSample.of(rows, weights)
    partition, _ = hartigan.start_clusters(sample, rows[:k])
    cost, _ = hartigan.converge_from_centres(sample, partition)
    return partition.labels[: len(rows)].astype(int), cost


@pytest.mark.parametrize("columns", [1, 3, 20])
def test_no_single_move_improves_a_settled_partition(columns):
    rows, weights = awkward.clumps(50, columns), np.ones(50)
    labels, cost = settled(rows, weights, 6)
    for row, target in np.ndindex(50, 6):
        moved = np.where(np.arange(50) == row, target, labels)
        assert naive.sum_of_squares(rows, weights, moved) >= cost * (1 - 1e-4)


def test_a_move_gets_out_of_a_place_where_lloyds_loop_rests():
    rows = np.array([[1.0], [3.5], [0.0], [2.0]])
    assert naive.lloyd(rows, rows[:2])[0].tolist() == [0, 1, 0, 0]
    labels, cost = settled(rows, None, 2)
    assert (labels.tolist(), cost) == ([0, 1, 0, 1], pytest.approx(1.625))


@pytest.mark.parametrize("kind", sorted(set(awkward.KINDS) - {"far from zero", "all equal"}))
def test_the_cost_is_true_under_uneven_weights(kind):
    rows = awkward.table(kind, 100).astype(float)
    weights = np.resize([1, 0, 1e-3, 0.5, 1e-20], 100)
    labels, cost = settled(rows, weights, 7)
    assert cost == pytest.approx(naive.sum_of_squares(rows, weights, labels), rel=1e-6, abs=0)


def test_the_search_finds_every_group_and_reports_its_true_cost():
    rows = (100 * np.arange(8)[:, None] + np.arange(10.0)).reshape(-1, 1)
    centres, cost = swaps.swap_centres(
        TiledSample.of(rows, None), rows[:8], np.random.default_rng(0), 1e9
    )
    assert cost == pytest.approx(np.square(rows - centres.T).min(axis=1).sum())
    assert cost == pytest.approx(660)


FIT_NOISE = """
import numpy as np
from covey.methods.kmeans import kmeans

rows = np.random.default_rng(0).normal(size=(1000, 10))
print(*(kmeans(rows, 12, seed=seed).labels.tolist() for seed in range(3)))
"""


def test_a_seed_gives_the_same_clusters_with_any_width_of_vector():
    def labels(**settings):
        host = {name: value for name, value in os.environ.items() if "NUMBA_CPU" not in name}
        return subprocess.check_output([sys.executable, "-c", FIT_NOISE], env=host | settings)

    assert labels(NUMBA_CPU_NAME="generic") == labels()
