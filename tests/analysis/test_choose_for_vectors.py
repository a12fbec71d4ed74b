import re
import subprocess
import sys
import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.metrics import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    silhouette_samples,
    silhouette_score,
)

from covey import CoveyError, analyze, limit_threads
from covey.analysis import scores
from covey.analysis.auto import vectors
from covey.analysis.auto.vector_partitions import Separation, VectorGraph, merge_down
from covey.analysis.auto.vectors import choose_for_vectors
from tests.topics import topic_vectors, unit


def best(rows, **options):
    return choose_for_vectors(rows, **options)


@pytest.fixture(scope="module")
def nested():
    """Four broad topics of six narrow ones each, and the choice for them."""
    broad, topics = topic_vectors([180] * 4, noise=0, seed=1)
    narrow, subtopics = topic_vectors([30] * 24, noise=1.2, seed=2)
    rows = unit(broad + 1.5 * narrow)
    return rows, topics, subtopics, choose_for_vectors(rows)


@pytest.mark.parametrize("sizes", [[200] * 2, [10] * 3, [12] * 100, [570, 30], [300, 100, 40, 20]])
def test_finds_distinct_topics(sizes):
    rows, topics = topic_vectors(sizes, noise=0.5)
    fit = best(rows)
    assert adjusted_rand_score(topics, fit.labels) == 1
    assert fit.verdict.kind == "distinct"
    assert fit.stability.mean() > 0.75


def test_levels_go_from_broad_topics_to_narrow_ones(nested):
    _, topics, subtopics, choice = nested
    found = {fit.k: fit.labels for fit in choice.levels}
    assert list(found) == sorted(found)
    assert adjusted_rand_score(topics, found[4]) > 0.99
    assert adjusted_rand_score(subtopics, found[24]) > 0.97


def test_the_rule_gives_the_labels_and_holds_no_row(nested):
    rows, _, _, choice = nested
    for fit in choice.levels:
        assert_array_equal(fit.rule.assign(rows), fit.labels)
        assert (unit(fit.rule.centres) @ rows.T).max() < 0.97
        assert fit.stability.shape == (fit.k,)


def test_asking_for_a_levels_k_gives_that_level(nested):
    rows, _, _, choice = nested
    for fit in choice.levels:
        assert_array_equal(best(rows, ks=[fit.k]).labels, fit.labels)


def test_any_k_is_met_exactly(nested):
    rows, ks = nested[0], [1, 2, 7, 50, 130, 400]
    for k, fit in zip(ks, choose_for_vectors(rows, ks).levels, strict=True):
        assert len(np.unique(fit.labels)) == fit.k == k
        assert_array_equal(fit.rule.assign(rows), fit.labels)


def test_refuses_more_clusters_than_different_rows():
    with pytest.raises(CoveyError, match="4 clusters from 3 different vectors"):
        choose_for_vectors(np.eye(3).repeat(20, axis=0), [4])


def test_row_order_dtype_and_threads_do_not_matter():
    rows, _ = topic_vectors([100] * 6, noise=3)
    order = np.random.default_rng(0).permutation(len(rows))
    expected = best(rows).labels
    with limit_threads(1):
        assert_array_equal(best(rows[order]).labels, expected[order])
    assert_array_equal(best(rows.astype(float)).labels, expected)


@pytest.mark.parametrize(("decay", "shift"), [(0, 0), (0, 1), (0.5, 0), (1, 0), (1, 0.3)])
@pytest.mark.parametrize("shape", [(40, 384), (600, 64)])
def test_one_cloud_has_no_clusters(shape, decay, shift):
    rows = np.random.default_rng(0).normal(size=shape) / np.arange(1, shape[1] + 1) ** decay
    levels = choose_for_vectors(unit(rows + shift)).levels
    assert {fit.verdict.kind for fit in levels} == {"none"}


@pytest.mark.parametrize("tails", ["lognormal", "exponential", "laplace"])
def test_independent_columns_with_heavy_tails_have_no_clusters(tails):
    rows = getattr(np.random.default_rng(0), tails)(size=(600, 30))
    assert best(unit(rows)).verdict.kind == "none"


def test_a_few_copies_of_each_row_are_no_clusters():
    rows = unit(np.random.default_rng(0).normal(size=(200, 32))).repeat(5, axis=0)
    assert best(rows).verdict.kind == "none"


def test_a_very_common_vector_is_a_cluster():
    fit = best(np.eye(5, 20).repeat(50, axis=0))
    assert adjusted_rand_score(np.arange(250) // 50, fit.labels) == 1


@pytest.mark.parametrize("rows", [np.eye(1, 8), np.eye(2, 8), np.eye(7, 8), np.full((30, 4), 0.5)])
def test_tiny_or_constant_input_is_labelled(rows):
    fit = best(rows)
    assert fit.verdict.kind == "none"
    assert_array_equal(fit.rule.assign(rows), fit.labels)


def test_rows_between_clusters_and_empty_rows_are_doubtful():
    rows, _ = topic_vectors([150] * 3)
    between = unit((rows[:150].mean(axis=0) + rows[150:300].mean(axis=0))[None])
    fit = best(np.vstack([rows, between, np.zeros_like(between)]))
    assert np.flatnonzero(fit.row_values["doubtful"]).tolist() == [450, 451]


@pytest.fixture(scope="module")
def many():
    """Too many rows for an exact graph, with topics of very different sizes."""
    rows, topics = topic_vectors([1000] * 4 + [40] * 40, noise=1)
    return rows, topics, choose_for_vectors(rows)


def test_an_approximate_graph_finds_small_topics_and_states_its_recall(many):
    rows, topics, fit = many
    assert adjusted_rand_score(topics, fit.labels) == 1
    assert fit.parameters["graph_rows"] == len(rows)
    assert 80 < int(re.search(r"approximate, with (\d+)% recall", fit.reasons[0])[1]) <= 100
    assert_array_equal(fit.rule.assign(rows), fit.labels)


def test_an_approximate_graph_depends_on_neither_order_nor_threads(many):
    rows, _, choice = many
    with limit_threads(1):
        reverse = choose_for_vectors(rows[::-1].copy())
    for fit, expected in zip(reverse.levels, choice.levels, strict=True):
        assert_array_equal(fit.labels[::-1], expected.labels)
        assert_array_equal(fit.row_values["doubtful"][::-1], expected.row_values["doubtful"])


def test_broad_topics_are_a_level_even_if_no_edge_joins_their_parts():
    broad, topics = topic_vectors([1400] * 4, noise=0, seed=1)
    narrow, _ = topic_vectors([40] * 140, noise=0.1, seed=2)
    found = {fit.k: fit.labels for fit in choose_for_vectors(unit(broad + narrow)).levels}
    assert adjusted_rand_score(topics, found[4]) == 1


def test_rows_outside_the_graph_are_labelled_without_a_copy(monkeypatch):
    monkeypatch.setattr(vectors, "_SAMPLE_PER_ROOT", 4)
    monkeypatch.setattr(vectors, "_BLOCK_ROWS", 1000)
    rows, topics = topic_vectors([4000] * 6, columns=256)
    best(rows[::100].copy())
    tracemalloc.start()
    fit = best(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.parameters["graph_rows"] < 1000
    assert adjusted_rand_score(topics, fit.labels) == 1
    assert peak < rows.nbytes


def test_the_silhouette_is_exact():
    rows, topics = topic_vectors([700] * 3, noise=2, columns=16)
    expected = silhouette_score(rows, topics, metric="cosine")
    assert Separation.of(VectorGraph(rows), topics).silhouette == pytest.approx(expected, abs=1e-5)


def test_merging_follows_wards_rule():
    rows = np.random.default_rng(0).normal(size=(80, 5))
    expected = fcluster(ward(rows), 7, "maxclust")
    assert adjusted_rand_score(expected, merge_down(7, rows, np.arange(80))) == 1


@pytest.mark.parametrize("k", [40, 100, 150])
def test_a_model_of_tiny_clusters_holds_no_row(k):
    rows, _ = topic_vectors([50] * 6, noise=2)
    result = analyze(rows, k=k)
    assert result.k == k
    for centres in (result.model.rule.centres, result.model.extent.centres):
        assert (unit(centres) @ rows.T).max() < 0.97


def test_does_not_import_scikit_learn():
    code = (
        "import sys, numpy; from covey.analysis.auto.vectors import choose_for_vectors;"
        "choose_for_vectors(numpy.eye(40)); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("name", "least"), [("banking", 0.76), ("snippets", 0.64)])
def test_real_questions_and_snippets(shared, name, least):
    classes = pl.read_csv(shared / "texts" / f"{name}.csv.gz")["known_class"]
    fit = best(unit(np.load(shared / "texts" / f"{name}.npy").astype(np.float32)))
    assert adjusted_mutual_info_score(classes, fit.labels) > least
    assert fit.verdict.kind == "overlapping"


def test_the_silhouettes_of_many_vectors_are_exact(monkeypatch):
    monkeypatch.setattr(scores, "_SILHOUETTE_WORK", 1)
    rows, _ = topic_vectors([400] * 3, noise=2)
    result = analyze(rows)
    expected = silhouette_samples(rows, result.labels, metric="cosine")
    assert_allclose(result.to_frame()["silhouette"], expected, atol=1e-4)
