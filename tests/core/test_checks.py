import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from covey.core.checks import check_any_rows, check_labels, check_rows
from covey.core.errors import CoveyError


@pytest.mark.parametrize("cell", [pd.Timestamp("2020-01-01"), 10**400, "a"])
def test_a_cell_that_is_no_number_is_a_clear_error(cell):
    with pytest.raises(CoveyError, match="X must hold only numbers"):
        check_rows([[1.0, cell]])


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
@pytest.mark.parametrize("label", ["a", 1])
def test_a_missing_label_is_a_clear_error(label, missing):
    with pytest.raises(CoveyError, match="Label noise -1"):
        check_labels(np.array([label, missing, label], object), 3)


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


@pytest.mark.parametrize("form", ["coo", "csc", "lil", "dok", "csr"])
@pytest.mark.parametrize(("dtype", "expected"), [(bool, float), (np.float32, np.float32)])
def test_sparse_rows_become_float_csr(form, dtype, expected):
    dense = np.eye(4, 3, dtype=dtype)
    checked = check_any_rows(sparse.csr_matrix(dense).asformat(form))
    assert isinstance(checked, sparse.csr_array)
    assert checked.dtype == expected
    assert (checked.toarray() == dense).all()


def test_repeated_sparse_entries_are_summed_in_a_copy():
    given = sparse.csr_array(([1.0, 2, 4], [2, 0, 2], [0, 3]), shape=(1, 3))
    checked = check_any_rows(given)
    assert (checked.indices.tolist(), checked.data.tolist()) == ([0, 2], [2, 5])
    assert (given.indices.tolist(), given.data.tolist()) == ([2, 0, 2], [1, 2, 4])


def test_bad_sparse_rows_are_named():
    with pytest.raises(CoveyError, match=r"X\[2, 1\] is NaN"):
        check_any_rows(sparse.csr_array([[1, 0], [0, 0], [0, np.nan]]))
    with pytest.raises(CoveyError, match="not a valid sparse matrix"):
        check_any_rows(sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 3)))
    assert check_any_rows(sparse.csr_array((2, 3))).nnz == 0


def test_pandas_missing_value_is_reported_as_missing():
    with pytest.raises(CoveyError, match=r"X\[0, 1\] is NaN"):
        check_rows([[1.0, pd.NA]])
