import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.metrics import adjusted_rand_score

import covey
from benchmarks import families
from covey.analysis.auto import choose
from covey.analysis.auto.candidates import rand_index
from covey.analysis.structure.ordering import Ordering
from covey.analysis.structure.sample import draw_sample
from covey.analysis.structure.ties import tie_noise


def draw(family, seed=0):
    return families.CLUSTERED[family](np.random.default_rng(seed))


def best(X, k=None, seed=0):
    return choose(X, ks=[k] if k else (), seed=seed)


def agreement(truth, fit):
    return adjusted_rand_score(truth[truth >= 0], fit.labels[truth >= 0])


def shares(labels):
    return np.bincount(labels) / len(labels)


def survey(rng, rows=400, questions=10):
    """Three kinds of respondent, each of whom gives its usual answer four times in five."""
    kinds, usual = rng.integers(3, size=rows), rng.integers(3, size=(3, questions))
    is_usual = rng.random((rows, questions)) < 0.8
    answers = np.where(is_usual, usual[kinds], rng.integers(3, size=(rows, questions)))
    words = np.array(["bus", "car", "train"])[answers]
    return pl.DataFrame(words, [f"journey {letter}" for letter in "abcdefghij"]), kinds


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
    fit = choose(X)
    assert (fit.method, fit.k) == (method, truth.max() + 1)
    assert agreement(truth, fit) > 0.9
    for level in fit.levels:
        assert np.array_equal(level.rule.assign(X), level.labels)
    losers = {runner_up.method for runner_up in fit.runners_up}
    assert losers >= {"kmeans", "density"} - {method}
    assert method not in losers


def test_a_rule_for_shapes_holds_no_row():
    X, _ = draw("evenly drawn spirals")
    centres = best(X).rule.centres
    assert len(centres) <= len(X) / 3
    assert not (centres[:, None] == X).all(axis=2).any()


def test_many_touching_gaussians_are_not_merged():
    X, truth = draw("20 to 45 touching Gaussians")
    assert agreement(truth, best(X)) > 0.85


def test_over_a_hundred_clusters_can_win():
    rng = np.random.default_rng(0)
    truth = np.arange(1500) % 130
    assert best(rng.normal(0, 6, (130, 12))[truth] + rng.normal(size=(1500, 12))).k == 130


@pytest.mark.parametrize("seed", range(6))
def test_iris_has_three_groups_whatever_the_seed(seed):
    X, species = load_iris(return_X_y=True)
    assert agreement(species, best(X, seed=seed)) > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_wine_keeps_its_cultivars_on_a_subsample(seed):
    X, cultivars = load_wine(return_X_y=True)
    drawn = np.random.default_rng(seed).random(len(X)) < 0.75
    assert agreement(cultivars[drawn], covey.analyze(X[drawn])) > 0.8


def test_touching_classes_in_many_columns_are_found():
    X, digits = load_digits(return_X_y=True)
    assert agreement(digits, best(X)) > 0.65


def test_a_mixture_does_not_split_a_shell_round_a_core():
    rng = np.random.default_rng(0)
    core, shell = rng.normal(size=(2, 400, 3))
    shell *= 20 / np.linalg.norm(shell, axis=1, keepdims=True)
    assert agreement(np.repeat([0, 1], 400), best(np.vstack([core, shell]))) == 1


@pytest.mark.parametrize("seed", range(3))
def test_clusters_of_unlike_shapes_are_not_split_further(seed):
    X, truth = draw("ellipses, 8 columns", seed)
    assert best(X).k == truth.max() + 1


def test_chance_dips_do_not_split_small_gaussians():
    centres = np.repeat([[0, 0], [20, 0], [0, 20]], 60, axis=0)
    tables = (centres + np.random.default_rng(seed).normal(size=(180, 2)) for seed in range(30))
    assert {best(X).k for X in tables} == {3}


@pytest.mark.parametrize("seed", range(4))
def test_chance_dips_do_not_split_long_rings(seed):
    rng = np.random.default_rng(seed)
    angles, radii = rng.uniform(0, 7, 10_000), rng.integers(1, 3, (10_000, 1))
    X = radii * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.05, (10_000, 2))
    assert best(X).k == 2


def test_four_groups(four_groups):
    fit = best(four_groups)
    assert (fit.k, fit.verdict.kind) == (4, "distinct")
    assert fit.stability.min() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_combinations_of_a_few_categories_are_not_dozens_of_clusters(seed):
    rng = np.random.default_rng(seed)
    leaning = rng.normal(size=(2000, 1))
    answers = np.where(leaning + 2 * rng.normal(size=(2000, 5)) > 0, "this", "that")
    result = covey.analyze(pl.DataFrame(answers, [f"choice {letter}" for letter in "abcde"]))
    assert result.verdict == "overlapping"
    assert max(level.k for level in result.levels) <= 10


def test_many_kinds_that_many_categories_agree_on_are_still_found():
    rng = np.random.default_rng(0)
    kinds, usual = rng.integers(17, size=1500), rng.integers(4, size=(17, 30))
    answers = np.where(rng.random((1500, 30)) < 0.9, usual[kinds], rng.integers(4, size=(1500, 30)))
    result = covey.analyze(pl.DataFrame(np.array(["bus", "car", "train", "boat"])[answers]))
    assert adjusted_rand_score(kinds, result.labels) > 0.95


def test_a_table_of_categories_is_clustered():
    table, kinds = survey(np.random.default_rng(0))
    for method in ("auto", "latent"):
        result = covey.analyze(table, method=method)
        assert agreement(kinds, result) > 0.9
        assert result.verdict != "none"
    assert result.method == "latent"


@pytest.mark.parametrize("method", ["mixture", "spectral", "density"])
def test_a_named_method_is_the_one_used(method):
    X, truth = draw("small Gaussians")
    result = covey.analyze(X, method=method, scale="none")
    assert {level.method for level in result.levels} == {method}
    assert agreement(truth, result) > 0.9


def test_like_refits_a_mixture_or_latent_classes_from_the_earlier_clusters():
    rng = np.random.default_rng(0)
    clouds, answers = rng.normal(size=(2, 1500, 4)), survey(rng, 800)[0]
    for method, tables in {"mixture": clouds, "latent": (answers[:400], answers[400:])}.items():
        first = covey.analyze(tables[0], method=method, k=5)
        later = covey.analyze(tables[1], like=first.model)
        assert later.method == method
        assert np.mean(later.labels == first.assign(tables[1])) > 0.7


def test_a_method_that_cannot_do_the_job_says_so():
    X, _ = draw("small Gaussians")
    with pytest.raises(covey.CoveyError, match="needs columns of categories"):
        covey.analyze(X, method="latent")
    with pytest.raises(covey.CoveyError, match="does not find 60 clusters"):
        covey.analyze(X, method="density", k=60)


@pytest.mark.parametrize("family", ["uniform", "skewed", "heavy-tailed", "rounded"])
def test_without_clusters_the_answer_is_slices_of_useful_size(family):
    fit = best(families.UNCLUSTERED[family](np.random.default_rng(0), 600, 3))
    sizes = shares(fit.labels)
    assert 2 <= len(sizes) <= 7
    assert 0.03 <= sizes.min() <= sizes.max() <= 0.6
    assert "slices of a continuum" in fit.verdict.explanation


def test_one_cluster_and_a_few_outliers_is_no_answer():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    X[:12] += 60
    assert shares(best(X).labels).max() <= 0.6


def test_a_column_of_mostly_zeros_does_not_leave_one_large_cluster():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4))
    X[:100, 0] += 10
    assert shares(best(X).labels).max() == 0.9
    X[100:, 0] = 0
    assert shares(best(X).labels).max() <= 0.6


@pytest.mark.parametrize("family", ["moons", "ellipses, 8 columns"])
def test_asking_for_a_levels_k_gives_that_level(family):
    X, _ = draw(family)
    levels = choose(X).levels
    assert len(levels) == 3
    assert [level.k for level in levels] == sorted({level.k for level in levels})
    for level in levels:
        assert np.array_equal(best(X, level.k).labels, level.labels)


@pytest.mark.parametrize("k", [1, 2, 3, 9, 150])
def test_a_given_k_is_kept(k):
    X, truth = draw("moons")
    fit = best(X, k)
    assert fit.k == len(fit.stability) == k
    assert (agreement(truth, fit) == 1) == (k == 2)


def test_a_given_k_below_the_natural_one_keeps_groups_whole():
    X = np.random.default_rng(0).normal(size=(900, 2)) / 20
    radii, angles = np.arange(900) % 3 + 1, np.arange(900) * 2 * np.pi / 900
    X += radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    labels = best(X, 2).labels
    assert len(set(labels)) == 2
    assert all(len(set(labels[radii == radius])) == 1 for radius in (1, 2, 3))


@pytest.mark.parametrize("columns", [2, 12])
def test_a_large_table_is_sampled_and_keeps_its_small_cluster(columns):
    rng = np.random.default_rng(0)
    X, truth = families.gaussians(rng, 3, columns, 10, (40_000, 40_000))
    X[:40], truth[:40] = X[:40] + 40, 3
    fit = best(X)
    assert "on a sample" in fit.reasons[-1]
    assert np.bincount(fit.labels).min() == 40
    assert agreement(truth, fit) > 0.999


def test_far_rows_of_a_plain_tail_are_not_added_to_the_sample():
    X = np.random.default_rng(0).normal(size=(200_000, 3))
    assert len(draw_sample(X, None, 0).positions) == 10_000


@pytest.mark.parametrize("family", ["chain links", "ellipses, 8 columns", "small Gaussians"])
def test_a_wide_table_gets_a_rule_for_its_own_columns(family):
    X, truth = draw(family)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(100, 100)))[0]
    assert agreement(truth, best(X @ rotation[: X.shape[1]] + 5)) > 0.95


def test_columns_of_noise_lose_their_influence():
    X, _ = load_wine(return_X_y=True)
    noisy = covey.analyze(np.hstack([X, np.random.default_rng(0).normal(size=(len(X), 3))]))
    weights = np.array(noisy.model.preparation.feature_weights)
    assert np.flatnonzero(weights == 0).tolist() == [13, 14, 15]
    assert np.array_equal(noisy.labels, covey.analyze(X).labels)


def test_a_column_with_two_peaks_keeps_its_influence_alone():
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(300, 6)), np.arange(300) % 2
    X[:, 2] += 7 * truth
    result = covey.analyze(X)
    assert np.flatnonzero(result.model.preparation.feature_weights).tolist() == [2]
    assert agreement(truth, result) == 1


def test_unrelated_columns_all_keep_their_influence():
    result = covey.analyze(np.random.default_rng(0).normal(size=(300, 6)))
    assert min(result.model.preparation.feature_weights) > 0.5


@pytest.mark.parametrize("kind", ["Gaussian", "ratings, 1 to 7", "categories and numbers"])
@pytest.mark.parametrize("rows", [200, 3000])
def test_the_order_of_rows_and_columns_changes_nothing(kind, rows):
    rng = np.random.default_rng(0)
    columns = families.UNCLUSTERED_COLUMNS[kind](rng, rows, 6)
    table, order = pl.DataFrame(columns), rng.permutation(rows)
    shuffled = table[order].select(reversed(table.columns))
    assert agreement(covey.analyze(table).labels[order], covey.analyze(shuffled)) == 1


def test_columns_with_the_same_values_still_have_an_order_of_their_own():
    rng = np.random.default_rng(0)
    X = rng.permuted(np.tile(np.arange(200.0)[:, None] % 2, 8), axis=0)
    shuffled = rng.permutation(X)[:, rng.permutation(8)]
    ordered = [each[np.ix_(*Ordering.of(each))] for each in (X, shuffled)]
    assert np.array_equal(*ordered)


def test_rounding_is_undone_but_empty_space_stays_empty():
    values = np.repeat([0.0, 1, 2, 50, 51, 52], 500)
    smoothed = values + tie_noise(values, np.random.default_rng(0)).smoothing
    assert np.sort(np.diff(np.sort(smoothed)))[-2:] == pytest.approx([0, 46], abs=0.05)


def test_the_rand_index_is_scikit_learns():
    one, other = np.random.default_rng(0).integers(4, size=(2, 300))
    other[:150] = one[:150]
    assert rand_index(one, other) == pytest.approx(adjusted_rand_score(one, other))


@pytest.mark.parametrize(("unit", "shift"), [(1e-150, 0), (1e149, 0), (1, 1.7e12)])
@pytest.mark.parametrize("family", ["small Gaussians", "parallel ellipses"])
def test_the_unit_and_origin_do_not_matter(family, unit, shift):
    X, truth = draw(family)
    assert agreement(truth, best(X * unit + shift)) == agreement(truth, best(X))


@pytest.mark.parametrize(
    ("values", "k"),
    [([1, 1], 1), ([0, 1], 2), ([0, 1, 2, 10, 11, 12], 2), ([3] * 50 + [8] * 50, 2)],
)
def test_tiny_and_repetitive_tables(values, k):
    fit = best(np.array(values, float)[:, None])
    assert fit.k == k
    assert np.isfinite(fit.stability).all()


@pytest.mark.parametrize("family", ["moons", "parallel ellipses", "ellipses, 8 columns"])
def test_the_thread_count_changes_nothing(family):
    X, _ = draw(family)
    with covey.limit_threads(1):
        alone = choose(X, seed=3)
    with covey.limit_threads(4):
        shared = choose(X, seed=3)
    assert alone.runners_up == shared.runners_up
    for one, other in zip(alone.levels, shared.levels, strict=True):
        assert np.array_equal(one.labels, other.labels)
        assert np.array_equal(one.stability, other.stability)
        assert one.verdict == other.verdict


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


def test_dense_regions_are_stable_though_a_mixture_assigns_them():
    rng = np.random.default_rng(0)
    islands = np.array([[-9, 0], [-9, 3], [9, -4]]).repeat(100, axis=0)
    X = np.vstack([rng.uniform(-4, 4, (2000, 2)), rng.normal(islands, 0.2)])
    fit = best(X)
    assert (fit.method, fit.k) == ("mixture", 4)
    assert fit.stability.min() > 0.9


def test_the_other_levels_are_a_coarser_and_a_finer_one():
    X, _ = families.gaussians(np.random.default_rng(0), 5, 6, 8, (80, 80))
    result = covey.analyze(X)
    assert [np.sign(level.k - 5) for level in result.levels] == [-1, 0, 1]
    assert result.k == 5


@pytest.mark.parametrize(("size", "metric"), [(2, None), (80, "euclidean"), (80, "manhattan")])
def test_vectors_that_are_not_compared_by_direction_are_clustered_as_columns(size, metric):
    truth = np.arange(150) % 3
    X = np.random.default_rng(0).normal(size=(150, size)) + 20 * truth[:, None]
    options = {"metric": metric} if metric else {}
    result = covey.analyze(pl.DataFrame({"embedding": X}), **options)
    assert result.method != "graph"
    assert adjusted_rand_score(truth, result.labels) == 1
