import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from covey import AutoClustering, CoveyError
from tests.topics import topic_vectors


@pytest.mark.filterwarnings("ignore")
def test_keeps_scikit_learns_contract():
    results = check_estimator(AutoClustering())
    assert sum(result["status"] == "passed" for result in results) > 35


def test_embeddings_are_clustered_by_their_graph():
    rows, topics = topic_vectors([60, 200, 120, 90])
    model = AutoClustering().fit(rows)
    assert (model.method_, model.metric_, model.verdict_.kind) == ("graph", "cosine", "distinct")
    assert_array_equal(model.labels_, np.array([3, 0, 1, 2])[topics])
    assert model.n_clusters_ in [level.k for level in model.levels_]
    assert not model.doubtful_.any()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(5 * rows), model.labels_)
    assert AutoClustering(7).fit_predict(rows).max() == 6


@pytest.mark.parametrize(("metric", "shift"), [("cosine", 0), ("correlation", 9)])
def test_a_named_metric_ignores_length_or_level(metric, shift):
    rows, topics = topic_vectors([80] * 5, noise=0.3, columns=24)
    sizes = np.random.default_rng(0).uniform(1, 100, (len(rows), 1))
    rows = (rows + shift) * sizes
    given = rows.copy()
    assert adjusted_rand_score(topics, AutoClustering(metric=metric).fit_predict(rows)) == 1
    assert_array_equal(rows, given)


def test_a_table_in_a_pipeline(four_groups):
    rows = four_groups * [1, 1000]
    pipeline = make_pipeline(StandardScaler(), AutoClustering()).fit(rows)
    assert (pipeline[-1].metric_, pipeline[-1].n_clusters_) == ("euclidean", 4)
    assert_array_equal(pipeline.predict(rows), pipeline[-1].labels_)


@pytest.mark.parametrize("bad", [{"metric": "manhattan"}, {"n_clusters": 0}, {"n_clusters": 999}])
def test_bad_parameters_are_named(four_groups, bad):
    with pytest.raises(CoveyError, match=next(iter(bad))):
        AutoClustering(**bad).fit(four_groups)
