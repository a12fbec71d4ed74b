import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster.vq import vq

from covey import CoveyError, CoveyWarning, VectorQuantizer
from tests.estimators.contract import check_estimator


def noise(n, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n, columns))


@pytest.mark.filterwarnings("ignore")
def test_keeps_scikit_learns_contract():
    results = check_estimator(VectorQuantizer(3))
    assert sum(result["status"] == "passed" for result in results) > 35


@pytest.mark.parametrize(("n_codes", "dtype"), [(1, np.uint8), (256, np.uint8), (257, np.uint16)])
def test_codes_are_the_nearest_centres_in_the_smallest_type(n_codes, dtype):
    model = VectorQuantizer(n_codes, random_state=0).fit(noise(600, 3))
    new = noise(2000, 3, seed=1)
    expected, distances = vq(new, model.codebook_)
    codes = model.encode(new)
    assert codes.dtype == dtype
    assert_array_equal(codes, expected)
    assert_array_equal(model.decode(codes), model.codebook_[expected])
    assert model.distortion(new) == pytest.approx(np.mean(distances**2))
    assert model.distortion(noise(600, 3)) == pytest.approx(model.distortion_)


def test_each_subspace_has_its_own_code():
    rows = noise(500, 7).astype(np.float32)
    model = VectorQuantizer(16, n_subspaces=3, random_state=0).fit(rows)
    assert model.subspaces_ == [slice(0, 2), slice(2, 4), slice(4, 7)]
    codes = model.encode(rows)
    decoded = model.decode(codes)
    assert (codes.shape, decoded.dtype) == ((500, 3), np.float32)
    for place, run in enumerate(model.subspaces_):
        assert_array_equal(codes[:, place], vq(rows[:, run], model.codebook_[:, run])[0])
        assert_array_equal(decoded[:, run], model.codebook_[codes[:, place], run])
    assert model.distortion_ == pytest.approx(model.distortion(rows), rel=1e-5)
    assert model.distortion_ < VectorQuantizer(16).fit(rows).distortion_ / 2


def test_a_picture_with_few_colours_comes_back_whole():
    pixels = np.array([[0, 0, 0], [255, 0, 9], [7, 200, 255]], np.uint8).repeat(50, axis=0)
    with pytest.warns(CoveyWarning, match="3 distinct"):
        model = VectorQuantizer(16).fit(pixels)
    assert_array_equal(model.decode(model.encode(pixels)), pixels)
    assert model.distortion_ == 0


def test_weights_count_in_the_distortion():
    model = VectorQuantizer(1).fit([[0], [4]], sample_weight=[3, 1])
    assert (model.codebook_.tolist(), model.distortion_) == ([[1]], 3)


@pytest.mark.parametrize(
    ("codes", "message"),
    [([4], "one is 4"), ([-1], "one is -1"), ([0.5], "float64"), ([[0, 1]], r"\(1, 2\)")],
)
def test_bad_codes_are_refused(codes, message):
    with pytest.raises(CoveyError, match=message):
        VectorQuantizer(4).fit(noise(20, 2)).decode(codes)


def test_bad_parameters_are_refused():
    with pytest.raises(CoveyError, match="n_codes=256"):
        VectorQuantizer().fit(noise(20, 2))
    with pytest.raises(CoveyError, match="n_subspaces=3"):
        VectorQuantizer(4, n_subspaces=3).fit(noise(20, 2))


def test_an_edited_codebook_is_checked():
    rows = np.arange(12.0).reshape(6, 2)
    model = VectorQuantizer(2).fit(rows)
    model.codebook_[1, 0] = np.nan
    with pytest.raises(ValueError, match=r"codebook_\[1, 0\] is NaN"):
        model.encode(rows)
    model.codebook_ = np.zeros((2, 1))
    with pytest.raises(ValueError, match="codebook_ has shape"):
        model.encode(rows)
