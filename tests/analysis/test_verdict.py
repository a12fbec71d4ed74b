from itertools import product

import numpy as np
import polars as pl
import pytest

import covey
from benchmarks import families
from covey.analysis.structure.reference import numbers_cluster
from covey.analysis.structure.sample import draw_sample
from covey.analysis.verdict import judge
from covey.methods.kmeans import kmeans

SHAPES = list(product((50, 300), (1, 2, 5, 20)))


def test_tables_without_clusters_get_none():
    kinds = []
    for seed, (draw, shape) in enumerate(product(families.UNCLUSTERED.values(), SHAPES)):
        X = draw(np.random.default_rng(seed), *shape)
        kinds.append(judge(X, kmeans(X, 3, local_search=False).labels).kind)
    assert kinds.count("none") >= 0.95 * len(kinds)


@pytest.mark.parametrize("seed", range(4))
def test_the_many_chance_gaps_of_one_long_column_count_for_nothing(seed):
    X = np.random.default_rng(seed).random((5000, 1))
    assert judge(X, kmeans(X, 3, local_search=False).labels).kind == "none"


@pytest.mark.parametrize(("columns", "share"), [(2, 0.2), (3, 0.1), (8, 0.15)])
def test_yes_or_no_columns_make_no_gaps(columns, share):
    X = (np.random.default_rng(0).random((500, columns)) < share).astype(float)
    assert judge(X, kmeans(X, 3).labels).kind == "none"


@pytest.mark.parametrize(("rows", "columns"), SHAPES)
def test_separated_clusters_are_distinct(rows, columns):
    X, labels = families.gaussians(np.random.default_rng(0), 3, columns, 10, (rows // 3,) * 2)
    assert judge(X, labels).kind == "distinct"


def test_clusters_that_run_into_each_other_are_overlapping():
    X, labels = families.gaussians(np.random.default_rng(0), 3, 2, 3.2, (400, 400))
    assert judge(X, kmeans(X, 3).labels).kind == "overlapping"
    # Leaving the valleys out as noise does not make gaps of them.
    offsets = X - np.array([X[labels == cluster].mean(axis=0) for cluster in range(3)])[labels]
    cores = np.where(np.linalg.norm(offsets, axis=1) < 0.8, labels, -1)
    assert judge(X, cores).kind == "overlapping"


def test_the_verdict_is_on_the_clusters_given():
    X, labels = families.rings(np.random.default_rng(0))
    assert judge(X, labels).kind == "distinct"
    wrong = judge(X, kmeans(X, 2).labels)
    assert wrong.kind == "overlapping"
    assert "do not thin out at every border" in wrong.explanation
    unsplit = judge(X, np.full(len(X), -1)).explanation
    assert "groups, which one segment cannot tell apart" in unsplit


def test_structure_without_any_valley_is_found_against_the_reference():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 3)) / 5
    X[np.arange(900), rng.integers(3, size=900)] += rng.exponential(size=900)  # three spokes
    skewed = np.exp(rng.normal(size=(900, 3)) @ rng.normal(size=(3, 3)))
    tables = X, rng.permuted(X, axis=0), skewed
    found = [numbers_cluster(draw_sample(each, None, 0), rng) for each in tables]
    assert found == [True, False, False]


@pytest.mark.parametrize(
    "kind", ["repeated amounts", "correlated ratings", "categories and numbers", "missing cells"]
)
@pytest.mark.parametrize("columns", [2, 6])
def test_everyday_columns_make_no_clusters(kind, columns):
    table = families.UNCLUSTERED_COLUMNS[kind](np.random.default_rng(0), 3000, columns)
    assert covey.analyze(pl.DataFrame(table)).verdict == "none"


def test_a_lone_category_makes_no_distinct_clusters():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"plan": rng.choice(["a", "b", "c"], 900), "age": rng.normal(40, 9, 900)})
    assert covey.analyze(table, columns=["plan", "age"]).verdict == "none"
    assert covey.analyze(table, columns=["plan"]).verdict == "none"


@pytest.mark.parametrize("columns", [["Sales"], ["Sales", "Profit"]])
def test_repeated_prices_are_not_distinct_clusters(shared, columns):
    assert covey.analyze(shared / "jobs" / "orders.csv.gz", columns=columns).verdict != "distinct"
