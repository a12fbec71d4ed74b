"""Collections whose rows come in another order at each computation. No Client is running."""

import numpy as np
import pandas as pd
import pytest

import covey

dd = pytest.importorskip("dask.dataframe", reason="the dask extra is not installed")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(600, 2)) + 20 * RNG.integers(3, size=(600, 1)))
TABLE.columns = ["x", "y"]
LABELS = np.arange(600) % 3
JOBS = {
    "labels": lambda X: covey.KMeans(3, random_state=0).fit(X).labels_.compute(),
    "predict": lambda X: covey.KMeans(3, random_state=0).fit(TABLE).predict(X).compute(),
    "weights": lambda X: covey.KMeans(3).fit(X, sample_weight=LABELS),
    "silhouette": lambda X: covey.silhouette_score(X, LABELS),
    "inner points": lambda X: covey.inner_points(X, LABELS),
    "dbscan": lambda X: covey.DBSCAN(2).fit(X),
    "analyze": lambda X: covey.analyze(X),
}


def merged():
    x, y = (dd.from_pandas(TABLE[[name]].reset_index(), npartitions=4) for name in "xy")
    return x.merge(y, on="index", shuffle_method="disk")[["x", "y"]]


def reordered():
    frame = dd.from_pandas(TABLE, npartitions=2)
    return frame.map_partitions(lambda rows: rows.sample(frac=1), meta=TABLE[:0])


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("collection", [merged, reordered])
def test_results_that_could_not_line_up_with_the_rows_are_refused(collection, job):
    with pytest.raises(covey.CoveyError, match=r"another order.*X\.persist\(\)"):
        JOBS[job](collection())


def test_an_array_made_from_a_merge_is_refused_too():
    with pytest.raises(covey.CoveyError, match="another order"):
        covey.silhouette_score(merged().to_dask_array(lengths=True), LABELS)


def test_the_centres_of_a_merge_need_no_order():
    lazy, local = (covey.KMeans(3, random_state=0).fit(X) for X in (merged(), TABLE))
    assert lazy.inertia_ == pytest.approx(local.inertia_)


@pytest.mark.parametrize("collection", [merged, reordered])
def test_the_remedy_gives_the_right_answer(collection):
    X = collection().persist()
    labels, local = (covey.KMeans(3, random_state=0).fit(each).labels_ for each in (X, TABLE))
    assert covey.silhouette_score(X, labels) == pytest.approx(covey.silhouette_score(TABLE, local))
