from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import adjusted_rand_score

import covey
from benchmarks import families
from covey.analysis.auto import choose
from covey.analysis.structure.sample import draw_sample, unround
from covey.analysis.structure.survey import Survey


def draw(family, seed=0):
    return families.CLUSTERED[family](np.random.default_rng(seed))


def select(X, k=None, seed=0):
    choice = choose(X, ks=[k] if k else [], seed=seed)
    fit = choice.levels[choice.best]
    return SimpleNamespace(clustering=fit, runners_up=choice.runners_up, **vars(fit))


def agreement(truth, selection):
    return adjusted_rand_score(truth[truth >= 0], selection.clustering.labels[truth >= 0])


def shares(labels):
    return np.bincount(labels) / len(labels)


@pytest.mark.parametrize(
    ("family", "method"),
    [
        ("chain links", "density"),
        ("evenly drawn spirals", "density"),
        ("shapes in noise", "density"),
        ("corridors", "density"),
        ("parallel ellipses", "mixture"),
        ("small Gaussians", "kmeans"),
        ("20 to 50 Gaussians", "kmeans"),
        ("Gaussians, 10 to 60 columns", "kmeans"),
    ],
)
def test_the_simplest_method_that_finds_the_groups_wins(family, method):
    X, truth = draw(family)
    selection = select(X)
    clustering = selection.clustering
    assert (clustering.method, clustering.k) == (method, truth.max() + 1)
    assert agreement(truth, selection) > 0.9
    assert np.array_equal(clustering.rule.assign(X), clustering.labels)
    losers = {runner_up.method for runner_up in selection.runners_up}
    assert losers == {"kmeans", "mixture", "density"} - {method}


def test_a_crowd_of_touching_gaussians_is_not_merged():
    X, truth = draw("20 to 45 touching Gaussians")
    assert agreement(truth, select(X)) > 0.85


@pytest.mark.parametrize("seed", range(6))
def test_iris_has_three_groups_whatever_the_seed(seed):
    X, species = load_iris(return_X_y=True)
    assert agreement(species, select(X, seed=seed)) > 0.85


def test_touching_classes_in_many_columns_are_not_given_up_for_slices():
    X, digits = load_digits(return_X_y=True)
    assert agreement(digits, select(X)) > 0.65


def test_a_mixture_does_not_chop_a_shell_round_a_core():
    rng = np.random.default_rng(0)
    core, shell = rng.normal(size=(2, 400, 3))
    shell *= 20 / np.linalg.norm(shell, axis=1, keepdims=True)
    assert agreement(np.repeat([0, 1], 400), select(np.vstack([core, shell]))) == 1


def test_chance_dips_do_not_split_small_gaussians():
    centres = np.repeat([[0, 0], [20, 0], [0, 20]], 60, axis=0)
    tables = (centres + np.random.default_rng(seed).normal(size=(180, 2)) for seed in range(30))
    assert {Survey(X, 0).groups.k for X in tables} == {3}


def test_chance_dips_do_not_split_long_rings():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        angles, radii = rng.uniform(0, 7, 10_000), rng.integers(1, 3, (10_000, 1))
        X = radii * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.05, (10_000, 2))
        assert Survey(X, 0).groups.k == 2


def test_four_groups(four_groups):
    selection = select(four_groups)
    assert (selection.clustering.k, selection.verdict.kind) == (4, "distinct")
    assert selection.stability.min() > 0.95


@pytest.mark.parametrize("family", ["uniform", "skewed", "heavy-tailed", "rounded"])
def test_without_gaps_the_answer_is_slices_of_useful_size(family):
    selection = select(families.UNCLUSTERED[family](np.random.default_rng(0), 600, 3))
    sizes = shares(selection.clustering.labels)
    assert 3 <= len(sizes) <= 7
    assert 0.03 <= sizes.min() <= sizes.max() <= 0.6
    assert "slices of a continuum" in selection.verdict.explanation


def test_a_lump_with_specks_is_only_a_runner_up():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    X[:12] += 60
    selection = select(X)
    assert shares(selection.clustering.labels).max() <= 0.6
    assert selection.runners_up[0].reason == "It is one lump with specks."


def test_a_column_of_mostly_zeros_does_not_leave_a_lump():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4))
    X[:100, 0] += 10
    assert shares(select(X).clustering.labels).max() == 0.9
    X[100:, 0] = 0
    assert shares(select(X).clustering.labels).max() <= 0.6


@pytest.mark.parametrize("k", [1, 2, 3, 9])
def test_a_given_k_is_kept(k):
    X, truth = draw("moons")
    selection = select(X, k)
    assert selection.clustering.k == len(selection.stability) == k
    assert (agreement(truth, selection) == 1) == (k == 2)


def test_a_given_k_below_the_natural_one_keeps_groups_whole():
    X = np.random.default_rng(0).normal(size=(900, 2)) / 20
    radii, angles = np.arange(900) % 3 + 1, np.arange(900) * 2 * np.pi / 900
    X += radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    labels = select(X, 2).clustering.labels
    assert len(set(labels)) == 2
    assert all(len(set(labels[radii == radius])) == 1 for radius in (1, 2, 3))


@pytest.mark.parametrize("columns", [2, 12])
def test_a_large_table_is_sampled_and_keeps_its_small_cluster(columns):
    rng = np.random.default_rng(0)
    X, truth = families.gaussians(rng, 3, columns, 10, (40_000, 40_000))
    X[:40], truth[:40] = X[:40] + 40, 3
    selection = select(X)
    assert "on a sample of" in selection.reasons[-1]
    assert np.bincount(selection.clustering.labels).min() == 40
    assert agreement(truth, selection) > 0.999


def test_far_rows_of_a_plain_tail_are_not_added_to_the_sample():
    rng = np.random.default_rng(0)
    assert len(draw_sample(rng.normal(size=(200_000, 3)), rng).positions) == 10_000


@pytest.mark.parametrize("family", ["chain links", "ellipses, 8 columns", "small Gaussians"])
def test_a_wide_table_gets_a_rule_for_its_own_columns(family):
    X, truth = draw(family)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(100, 100)))[0]
    assert agreement(truth, select(X @ rotation[: X.shape[1]] + 5)) > 0.95


def test_rounding_is_undone_but_gaps_stay_open():
    values = np.repeat([0.0, 1, 2, 50, 51, 52], 500)[:, None]
    smoothed = unround(values, np.random.default_rng(0))[:, 0]
    assert np.sort(np.diff(np.sort(smoothed)))[-2:] == pytest.approx([0, 46], abs=0.05)


@pytest.mark.parametrize(("unit", "shift"), [(1e-150, 0), (1e149, 0), (1, 1.7e12)])
def test_the_unit_and_origin_do_not_matter(unit, shift):
    X, truth = draw("small Gaussians")
    assert agreement(truth, select(X * unit + shift)) == agreement(truth, select(X))


@pytest.mark.parametrize(
    ("values", "k"),
    [([1, 1], 1), ([0, 1], 2), ([0, 1, 2, 10, 11, 12], 2), ([3] * 50 + [8] * 50, 2)],
)
def test_tiny_and_repetitive_tables(values, k):
    selection = select(np.array(values, float)[:, None])
    assert selection.clustering.k == k
    assert np.isfinite(selection.stability).all()


@pytest.mark.parametrize("family", ["moons", "parallel ellipses", "ball in a cup"])
def test_the_thread_count_changes_nothing(family):
    X, _ = draw(family)
    with covey.limit_threads(1):
        alone = select(X, seed=3)
    with covey.limit_threads(4):
        shared = select(X, seed=3)
    assert np.array_equal(alone.clustering.labels, shared.clustering.labels)
    assert np.array_equal(alone.stability, shared.stability)
    assert (alone.verdict, alone.runners_up) == (shared.verdict, shared.runners_up)


@pytest.mark.parametrize("seed", range(3))
def test_real_tables_get_the_answers_that_an_analyst_expects(shared, seed):
    def analyze(name):
        return covey.analyze(shared / "tables" / name, seed=seed)

    labels = analyze("penguins.csv").labels
    species = pl.read_csv(shared / "tables" / "penguins.csv")["species"].to_numpy()
    assert adjusted_rand_score(species[labels >= 0], labels[labels >= 0]) > 0.9
    assert analyze("ruspini.csv").k == 4
    assert analyze("Mall_Customers.csv").k in (5, 6)


@pytest.mark.parametrize("name", ["marketing_campaign.csv", "CC GENERAL.csv"])
def test_customer_tables_get_a_few_stable_segments(shared, name):
    result = covey.analyze(shared / "tables" / name)
    sizes = shares(result.labels[result.labels >= 0])
    assert 3 <= len(sizes) <= 7
    assert 0.03 <= sizes.min() <= sizes.max() <= 0.6
    assert min(profile.stability for profile in result.profiles) >= 0.75
