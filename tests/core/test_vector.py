import numpy as np
import pytest
from scipy.spatial.distance import cdist

from covey.core import vector as v
from covey.core.kernel import kernel
from covey.geometry.tiles import TILE, manhattan_distances, squared_distances, to_tiles


@kernel
def _lanewise(a, b, out):
    x, y = v.load(a, 0, TILE), v.load(b, 0, TILE)
    v.store(out, (0, 0), (x + y) * 2 - 1 / y)
    v.store(out, (1, 0), v.fma(x, y, 1.0))
    v.store(out, (2, 0), v.sqrt(v.absolute(x)))
    v.store(out, (3, 0), v.select((x < y) & (x >= 0), 7.0, v.maximum(x, v.minimum(y, 0.5))))
    x *= 10
    v.store(out, (4, 0), v.rounded(x))
    bits = v.lane_bits(y > 0)
    return v.total(y), v.least(y), v.greatest(y), y[3], v.lowest_bit(bits), v.count_bits(bits)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_operations_match_numpy(dtype):
    a, b = np.random.default_rng(0).normal(size=(2, TILE)).astype(dtype)
    out = np.empty((5, TILE), dtype)
    scalars = _lanewise(a, b, out)
    picked = np.where((a < b) & (a >= 0), 7, np.maximum(a, np.minimum(b, 0.5)))
    expected = [(a + b) * 2 - 1 / b, a * b + 1, np.sqrt(abs(a)), picked, np.rint(a * 10)]
    np.testing.assert_allclose(out, expected, rtol=1e-5)
    assert scalars == pytest.approx(
        (b.sum(), b.min(), b.max(), b[3], np.argmax(b > 0), (b > 0).sum()), rel=1e-5
    )


@kernel
def _change_types(values, whole, bits):
    x = v.load(values, 0, TILE)
    numbers = v.convert(v.lane_numbers(TILE), np.int32)
    v.store(whole, 0, v.convert(v.convert(x, np.float64), np.int32) + numbers)
    v.store(bits, 0, v.reinterpret(x, np.int32) >> 3)


def test_conversions_match_numpy():
    values = np.linspace(-9, 9, TILE, dtype=np.float32)
    whole, bits = np.empty((2, TILE), np.int32)
    _change_types(values, whole, bits)
    assert (whole == values.astype(np.int32) + np.arange(TILE)).all()
    assert (bits == values.view(np.int32) >> 3).all()


@kernel
def _both_distances(tiles, points, out):
    for tile in range(len(tiles)):
        v.store(out, (0, tile * TILE), squared_distances(tiles, tile, points, 0))
        v.store(out, (1, tile * TILE), manhattan_distances(tiles, tile, points, 0))


@pytest.mark.parametrize("n", [1, TILE - 1, TILE, TILE + 1, 3 * TILE])
def test_tiles_give_scipys_distances(n):
    rows = np.random.default_rng(n).normal(size=(n, 5))
    tiles = to_tiles(rows)
    out = np.empty((2, len(tiles) * TILE))
    _both_distances(tiles, rows, out)
    np.testing.assert_allclose(out[0, :n], cdist(rows[:1], rows, "sqeuclidean")[0])
    np.testing.assert_allclose(out[1, :n], cdist(rows[:1], rows, "cityblock")[0])
    assert np.isinf(out[:, n:]).all()


def test_a_read_only_array_compiles_nothing_new():
    rows = np.ones((3, 2))
    out = np.empty((2, TILE))
    _both_distances(to_tiles(rows), rows, out)
    rows.flags.writeable = False
    _both_distances(to_tiles(rows), rows, out)
    assert len(_both_distances.signatures) == 1
