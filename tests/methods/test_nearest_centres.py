import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from covey.methods.kmeans import nearest_centres

CHANGES = {
    "plain": lambda rows, centres: (rows, centres),
    "float32": lambda rows, centres: (rows.astype(np.float32), centres),
    "ties": lambda rows, centres: (np.round(rows * 2), np.round(centres * 2)),
    "near ties": lambda rows, centres: (rows, np.round(centres) + centres * 1e-6),
    "far": lambda rows, centres: (rows + 1.7e12, centres + 1.7e12),
    "huge": lambda rows, centres: (rows * 1e149, centres * 1e149),
    "tiny": lambda rows, centres: (rows * 1e-150, centres * 1e-150),
    "remote rows": lambda rows, centres: (rows * 1e5, centres),
    "overflowing rows": lambda rows, centres: (rows * 1e40, np.round(centres)),
    "remote centre": lambda rows, centres: (rows, np.vstack([centres[1:], centres[0] * 1e4])),
    "equal centres": lambda rows, centres: (rows, centres * 0),
}


@settings(max_examples=100)
@given(
    n=st.sampled_from([1, 7, 16, 33, 1500]),
    columns=st.sampled_from([1, 3, 8, 24, 25, 128]),
    k=st.sampled_from([1, 2, 25, 64, 257]),
    change=st.sampled_from(list(CHANGES)),
)
def test_every_row_gets_the_nearest_centre(n, columns, k, change):
    rng = np.random.default_rng([n, columns, k])
    rows, centres = CHANGES[change](rng.normal(size=(n, columns)), rng.normal(size=(k, columns)))
    squares = np.square(rows[:, None] - centres).sum(axis=2)
    assert_array_equal(nearest_centres(rows, centres), squares.argmin(axis=1))
