import numpy as np
import pandas as pd
import pytest

from covey.core.checks import check_labels, check_rows
from covey.core.errors import CoveyError


@pytest.mark.parametrize("cell", [pd.NA, pd.Timestamp("2020-01-01"), 10**400, "a"])
def test_a_cell_that_is_no_number_is_a_clear_error(cell):
    with pytest.raises(CoveyError, match="X must hold only numbers"):
        check_rows([[1.0, cell]])


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize("label", ["a", 1])
def test_a_gap_in_the_labels_is_a_clear_error(label, gap):
    with pytest.raises(CoveyError, match="Label noise -1"):
        check_labels(np.array([label, gap, label], object), 3)


def test_labels_may_be_a_frame_of_one_column():
    codes, k = check_labels(pd.DataFrame({"cluster": [7, -1, 3]}), 3)
    assert (codes.tolist(), k) == ([1, -1, 0], 2)


def test_a_large_table_is_converted_whole():
    rows = np.arange(1_200_003).reshape(3, -1).T
    checked = check_rows(rows)
    assert checked.flags.c_contiguous
    assert checked.dtype == np.float64
    assert (checked == rows).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_value_is_found_in_every_place(bad, dtype):
    for place in range(75):
        rows = np.ones((75, 1), dtype)
        rows[place] = bad
        with pytest.raises(CoveyError, match=rf"X\[{place}, 0\] is"):
            check_rows(rows)
