"""Which rows a scatter shows, and where."""

import itertools

import numpy as np
import pytest
from sklearn.decomposition import PCA

from covey.analysis.profiles.scatter import MOST_POINTS, principal_components, sample_rows
from covey.analysis.result import Axis, Scatter
from covey.report.axes import Scale
from covey.report.scatter import compact
from covey.report.style import COLOURS, GREY, palette_for


def test_a_sample_of_a_million_rows_keeps_small_clusters_noise_and_outliers():
    labels = np.repeat([0, 1, 2, 3, -1], [700_000, 299_000, 963, 7, 30])
    outlier = np.arange(len(labels)) < 5
    shown = sample_rows(labels, outlier)
    noise, first, second, third, fourth = np.bincount(labels[shown] + 1)
    assert len(shown) == pytest.approx(MOST_POINTS, rel=0.05)
    assert (noise, fourth, outlier[shown].sum()) == (30, 7, 5)
    assert third >= 30
    assert first / second == pytest.approx(7 / 3, rel=0.1)
    assert [label for label, _ in itertools.groupby(labels[shown])] == [-1, 0, 1, 2, 3]


def test_a_sample_stays_small_among_very_many_clusters():
    assert len(sample_rows(np.arange(200_000) // 4)) == pytest.approx(MOST_POINTS, rel=0.05)


@pytest.mark.parametrize("columns", [3, 200])
@pytest.mark.parametrize("unit", [1e-150, 1, 1e150])
def test_the_projection_is_the_first_two_principal_components(columns, unit):
    rows = np.random.default_rng(0).normal(size=(300, columns))
    rows[:, :2] *= [9, 4]
    names = [f"c{column}" for column in range(columns)]
    peer = PCA(2, svd_solver="full").fit(rows)
    for rank, axis in enumerate(
        principal_components(rows * unit, np.arange(300), rows[:2] * unit, names)
    ):
        assert axis.values / unit == pytest.approx(peer.transform(rows)[:, rank], abs=1e-4)
        assert axis.centres / unit == pytest.approx(axis.values[:2] / unit)
        share = peer.explained_variance_ratio_[rank]
        assert axis.name == f"Principal component {rank + 1} ({share:.0%}): higher c{rank}"


@pytest.mark.parametrize("values", [[1e-20, 3e-20], [1.7e12 + 1, 1.7e12 + 2], [0.25, 5e9], [7, 7]])
def test_dropping_digits_keeps_values_apart_and_as_typed(values):
    assert compact(np.array(values, float)) == pytest.approx(values, rel=1e-15, abs=0)


def positions(values):
    axis = Axis("a", values, np.array([values.mean()]))
    scale = Scale.of(axis, np.zeros(len(values), int))
    return scale.positions(values), scale.note, list(scale.ticks(axis).values())


def test_neither_skew_nor_an_extreme_row_squeezes_the_other_rows():
    rng = np.random.default_rng(0)
    tempos = rng.normal(120, 10, 200)
    assert positions(tempos)[1:] == ("", ["100", "110", "120", "130", "140"])
    places, note, _ = positions(np.append(tempos, 5000))
    assert 0.9 < np.ptp(places[:-1]) <= 1
    assert note == " (extreme values at the edge)"
    places, note, ticks = positions(np.append(rng.lognormal(7, 1.5, 2000), np.zeros(500)))
    assert 0.2 < np.median(places) < 0.6
    assert (note, ticks) == (" (log scale)", ["0", "100", "1,000", "10,000", "100,000"])


def test_neighbouring_clusters_never_share_a_colour():
    rng = np.random.default_rng(0)
    sites = rng.permutation(np.argwhere(np.ones((9, 9))))
    labels = np.arange(81).repeat(20)
    points = sites[labels] + rng.uniform(-0.5, 0.5, (len(labels), 2))
    axes = [Axis("", points[:, n], sites[:, n]) for n in (0, 1)]
    palette = np.array(palette_for(Scatter(labels, [], len(labels), axes)))
    touching = np.abs(sites[:, None] - sites).max(axis=2) == 1
    assert not (touching & (palette[:, None] == palette)).any()


# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
SIGHT = {
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])


@pytest.mark.parametrize("sight", SIGHT)
def test_colour_blind_readers_can_tell_the_colours_apart(sight):
    linear = (np.array([list(bytes.fromhex(code[1:])) for code in (*COLOURS, GREY)]) / 255) ** 2.2
    x, y, z = np.cbrt(TO_XYZ @ np.clip(SIGHT[sight] @ linear.T, 0, 1))
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(lab, 2)) > 10
