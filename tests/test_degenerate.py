"""Every array call on degenerate tables. `make test-targets` repeats this with bounds checks on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import is_valid_linkage

import covey
from covey.geometry.tiles import TILE

pytestmark = pytest.mark.filterwarnings(
    "ignore::covey.core.errors.CoveyWarning", "error::RuntimeWarning"
)

EDGES = sorted({edge + step for edge in (2, TILE, 32, 64, 256, 400) for step in (-1, 0, 1)})
FILLS = {
    "equal": lambda rng, shape: np.full(shape, 0.1),
    "two values": lambda rng, shape: rng.integers(2, size=shape) * 1.0,
    "line": lambda rng, shape: np.arange(shape[0])[:, None] / shape[0] * np.ones(shape),
    "normal": lambda rng, shape: rng.normal(size=shape),
}


@st.composite
def tables(draw):
    shape = draw(st.sampled_from(EDGES)), draw(st.sampled_from([1, 2, 5, 40]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    return FILLS[draw(st.sampled_from(list(FILLS)))](rng, shape)


def thirds(rows):
    return np.arange(len(rows)) % 3


def heights(method):
    def call(rows, unit):
        merges = covey.linkage(rows, method)
        assert len(rows) < 3 or is_valid_linkage(merges)
        return merges[:, 2] / unit

    return call


# Each gives numbers that do not depend on the unit of the rows.
CALLS = {
    "KMeans": lambda rows, unit: covey.KMeans(2, init=rows[[0, -1]]).fit(rows).labels_,
    "KMeans' search": lambda rows, unit: covey.KMeans(3, random_state=0).fit(rows).explained_,
    "medoids": lambda rows, unit: (
        covey.KMeans(2, init=rows[[0, -1]], center="medoid").fit(rows).labels_
    ),
    "fuzzy": lambda rows, unit: (
        covey.FuzzyCMeans(2, init=rows[[0, -1]], max_iter=5).fit(rows).memberships_
    ),
    "DBSCAN": lambda rows, unit: covey.DBSCAN(0.7 * unit, min_samples=3).fit(rows).labels_,
    "HDBSCAN": lambda rows, unit: covey.HDBSCAN(3).fit(rows).probabilities_,
    **{method: heights(method) for method in ("single", "complete", "average", "centroid", "ward")},
    "silhouette": lambda rows, unit: covey.silhouette_samples(rows, thirds(rows)),
    "Hopkins": lambda rows, unit: covey.hopkins(rows).statistic,
    "choose_k": lambda rows, unit: covey.choose_k(rows, 4).explained,
    "inner_points": lambda rows, unit: covey.inner_points(rows, thirds(rows)),
    "outliers": lambda rows, unit: covey.outliers(rows, thirds(rows)),
}


@pytest.mark.parametrize("name", CALLS)
@given(rows=tables(), unit=st.sampled_from([2.0**-498, 2.0**-70, 2.0**70, 2.0**498]))
def test_the_answer_is_finite_and_the_same_from_1e_minus_150_to_1e150(name, rows, unit):
    try:
        expected = CALLS[name](rows, 1.0)
    except covey.CoveyError:
        assert len(rows) < 3  # too few for the call
        return
    scaled = rows * unit
    scaled.flags.writeable = False
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(CALLS[name](scaled, unit), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        *(model.fit for model in (covey.KMeans(1), covey.FuzzyCMeans(1), covey.DBSCAN())),
        *(model.fit for model in (covey.HDBSCAN(), covey.AgglomerativeClustering())),
        *(covey.linkage, covey.hopkins, covey.choose_k, covey.analyze),
        lambda rows: covey.silhouette_score(rows, thirds(rows)),
        lambda rows: covey.inner_points(rows, thirds(rows)),
    ],
)
@pytest.mark.parametrize("shape", [(0, 2), (9, 0)])
def test_no_rows_or_columns_is_a_clear_error(call, shape):
    with pytest.raises(covey.CoveyError):
        call(np.empty(shape))
