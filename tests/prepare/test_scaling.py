import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.preprocessing import minmax_scale, robust_scale

from covey import CoveyError, limit_threads
from covey.files.read import load_table
from covey.prepare import prepare_table
from covey.prepare.scaling import SCALES
from tests.naive.scaling import scaled_rows


def unclipped(prepared):
    return prepared.preparation.transform(prepared.originals, clip=False)


def scaled(data, scale="auto"):
    return prepare_table(load_table(data), scale=scale).values


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    mostly_twelve = np.where(rng.random(200) < 0.85, 12, rng.uniform(6, 12, 200))
    with_zeros = rng.lognormal(5, 1, 200) * (rng.random(200) < 0.8)
    return np.column_stack([rng.normal(50, 5, 200), with_zeros, mostly_twelve])


@pytest.mark.parametrize("scale", SCALES)
def test_each_scaling_matches_the_naive_one(rows, scale):
    np.testing.assert_allclose(scaled(rows, scale), scaled_rows(rows.T.tolist(), scale), atol=1e-10)


def test_peers(rows, four_groups):
    np.testing.assert_allclose(scaled(rows, "minmax"), minmax_scale(rows), atol=1e-12)
    np.testing.assert_allclose(scaled(rows[:, :2], "robust"), robust_scale(rows[:, :2]), atol=1e-12)
    np.testing.assert_allclose(
        scaled(four_groups * [3, 7] + 5, "standard"), four_groups, atol=1e-12
    )


def test_what_is_constant():
    data = {"tenth": [0.1] * 6, "sum": [0.3, 0.1 + 0.2] * 3, "tiny": [1e-20, 3e-20] * 3}
    prepared = prepare_table(load_table(data), scale="standard")
    assert prepared.columns_left_out == {"tenth": "it is constant", "sum": "it is constant"}
    np.testing.assert_allclose(prepared.values[:, 0], np.array([-1, 1] * 3) * np.sqrt(5 / 6))


@pytest.mark.parametrize("unit", [1e-150, 1e-3, 1e146])
@pytest.mark.parametrize("scale", ["auto", "standard", "robust"])
def test_the_unit_does_not_matter(rows, scale, unit):
    np.testing.assert_allclose(scaled(rows * unit, scale), scaled(rows, scale), atol=1e-9)


@pytest.mark.parametrize("extreme", [250, -150])
def test_an_outlier_is_clipped_and_flattens_nothing(rows, extreme):
    changed = rows.copy()
    changed[0, 0] = extreme
    prepared = prepare_table(load_table(changed))
    assert prepared.values[0, 0] == np.copysign(4, extreme)
    np.testing.assert_allclose(prepared.values[1:], scaled(rows)[1:], atol=0.02)
    assert abs(unclipped(prepared)[0, 0]) > 35


@pytest.mark.parametrize("scale", ["auto", "standard", "minmax", "robust", "none"])
def test_the_way_back_to_original_units(rows, scale):
    prepared = prepare_table(load_table(rows), scale=scale)
    np.testing.assert_allclose(
        prepared.preparation.to_original(unclipped(prepared)), rows, atol=1e-9
    )


def test_a_large_table_is_scaled_alike_on_any_number_of_threads():
    rows = np.random.default_rng(1).lognormal(size=(150_000, 2))
    with limit_threads(1):
        values = scaled(rows)
    with limit_threads(3):
        assert np.array_equal(scaled(rows), values)
    np.testing.assert_allclose([values.mean(axis=0), values.std(axis=0) - 1], 0, atol=0.02)


def test_shares_leave_out_a_total_column_and_set_aside_empty_baskets():
    data = {"tea": [1, 0, 6, 2], "milk": [3, 0, 2, 8], "both": [4, 0, 8, 10]}
    prepared = prepare_table(load_table(data), scale="shares")
    assert prepared.values.tolist() == [[0.25, 0.75], [0.75, 0.25], [0.2, 0.8]]
    assert prepared.set_aside["its values add up to 0"].tolist() == [1]


@pytest.mark.parametrize(
    ("data", "scale", "message"),
    [
        ({"a": [1.5, -2], "b": [3.5, 2]}, "shares", "'a' holds -2"),
        ({"a": [1.5, 2]}, "shares", "two columns"),
        ({"a": [1.5, 1e308, -1e308]}, "auto", "past the limit"),
        ({"a": [1.5, 2]}, "zscore", "'zscore'"),
    ],
)
def test_refusals(data, scale, message):
    with pytest.raises(CoveyError, match=message):
        scaled(data, scale)


CELLS = st.sampled_from([0, 1, 2, 0.1, 1e-150, 1e150, 5e-324, -3, -999, np.nan, np.inf])


@example(np.array([[5e-324], [1.0], *[[0.0]] * 8]))
@example(np.array([[1.0], *[[5e-324]] * 3]))
@given(arrays(float, st.tuples(st.integers(1, 25), st.integers(1, 4)), elements=CELLS))
@pytest.mark.filterwarnings("error")
def test_degenerate_tables_give_a_finite_matrix_or_a_message(rows):
    for scale in SCALES:
        try:
            values = scaled(rows, scale)
        except CoveyError:
            continue
        assert np.isfinite(values).all() and values.flags.c_contiguous and values.size
