import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covey
from covey.measures.silhouette import measure_silhouette

da = pytest.importorskip("dask.array", reason="the dask extra is not installed")
dd = pytest.importorskip("dask.dataframe", reason="the dask extra is not installed")
pytestmark = pytest.mark.usefixtures("dask_client")

RNG = np.random.default_rng(0)
GROUPS = np.sort(RNG.integers(4, size=3000))  # so that most partitions lack most clusters
ROWS = np.array([[0, 0], [9, 0], [0, 9], [9, 9]])[GROUPS] + RNG.normal(size=(3000, 2))
LABELS = np.where(np.arange(3000) % 50 == 0, -1, 10 * GROUPS + 5)
LAZY_ROWS = da.from_array(ROWS, chunks=((1, 0, 900, 2099), 2))
LABELLINGS = {
    "lazy": lambda: da.from_array(LABELS, chunks=700),
    "series": lambda: dd.from_pandas(pd.Series(LABELS), npartitions=2),
    "in memory": lambda: LABELS,
}


@pytest.fixture
def labels_stay_away(monkeypatch):
    monkeypatch.setattr(da.Array, "__array__", lambda *_, **__: pytest.fail("pulled to the client"))


@pytest.mark.usefixtures("labels_stay_away")
@pytest.mark.parametrize("labelling", LABELLINGS)
def test_sampled_silhouettes_are_the_local_ones(labelling):
    labels, options = LABELLINGS[labelling](), {"sample_size": 100, "random_state": 0}
    result = measure_silhouette(LAZY_ROWS, labels, **options)
    local = measure_silhouette(ROWS, LABELS, **options)
    assert not result.exact
    assert (result.score, result.error, result.covered) == (local.score, local.error, 0.98)
    assert_array_equal(result.rows, local.rows)
    values = covey.silhouette_samples(LAZY_ROWS, labels, **options)
    assert_allclose(values.compute(), covey.silhouette_samples(ROWS, LABELS, **options))


@pytest.mark.usefixtures("labels_stay_away")
@pytest.mark.parametrize("labelling", LABELLINGS)
def test_inner_points_come_back_lazy(labelling):
    inner = covey.inner_points(LAZY_ROWS, LABELLINGS[labelling]())
    assert_array_equal(inner.compute(), covey.inner_points(ROWS, LABELS))


def test_the_exact_score_of_a_fitted_models_labels():
    model = covey.KMeans(4, random_state=0).fit(LAZY_ROWS)
    expected = covey.silhouette_score(ROWS, model.labels_.compute())
    assert covey.silhouette_score(LAZY_ROWS, model.labels_, noise_label=None) == expected


def test_hopkins_and_choose_k():
    assert covey.hopkins(LAZY_ROWS).statistic == pytest.approx(covey.hopkins(ROWS).statistic)
    assert covey.choose_k(LAZY_ROWS, k_max=5).k == 4


def test_lazy_labels_of_the_wrong_length_are_refused():
    with pytest.raises(covey.CoveyError, match="there are 3000 rows"):
        covey.inner_points(LAZY_ROWS, da.zeros(2999, dtype=int))
