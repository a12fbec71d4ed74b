import numpy as np
from numpy.testing import assert_allclose

from covey.core.kernel import kernel
from covey.core.vector import load, store
from covey.core.vector_math import exp, log
from covey.geometry.tiles import TILE


@kernel
def apply_in_place(values, is_log):
    for start in range(0, len(values), TILE):
        vector = load(values, start, TILE)
        store(values, start, log(vector) if is_log else exp(vector))


def applied(values, is_log):
    result = np.array(values, float)
    apply_in_place(result, is_log)
    return result


def test_log_is_right_to_rounding():
    values = np.r_[np.geomspace(1e-307, 1e307, 4096), np.linspace(0.5, 2, 4096)]
    assert_allclose(applied(values, True), np.log(values), rtol=1e-15)
    assert_allclose(applied([0, 1] * TILE, True), [-709.09, 0] * TILE, rtol=1e-5)


def test_exp_is_right_to_rounding_and_flushes_to_zero():
    for values, error in (np.linspace(-2, 2, 4096), 1e-15), (np.linspace(-300, 700, 4096), 1e-13):
        assert_allclose(applied(values, False), np.exp(values), rtol=error)
    assert applied([-np.inf, -1e300, -301, 0] * TILE, False).tolist() == [0, 0, 0, 1] * TILE
