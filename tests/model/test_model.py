import warnings

import numpy as np
import polars as pl
import pytest

import covey
from tests.segments import METHODS, SEGMENTS, customers

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")


@pytest.fixture(scope="module")
def model():
    return covey.analyze(customers(), method="kmeans").model


@pytest.mark.parametrize("options", METHODS.values(), ids=METHODS)
def test_assigning_the_analysed_rows_gives_back_their_labels(options, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=(500, 3)).round(1) + 5 * rng.integers(2, size=(500, 1))
    values[rng.random(values.shape) < 0.03] = np.nan
    values[7] = np.nan
    result = covey.analyze(values, **options)
    result.save(tmp_path)
    assert result.labels[7] == -2
    assert np.array_equal(result.assign(values), result.labels)
    assert np.array_equal(covey.load(tmp_path / "model.covey").assign(values), result.labels)


def test_columns_match_by_name_and_clusters_keep_their_numbers(model):
    rows = customers(seed=1).select("spending", pl.lit(7).alias("new"), "Income (k$)").reverse()
    with warnings.catch_warnings(action="error"):
        assert np.array_equal(model.assign(rows), SEGMENTS[::-1])
        assert np.array_equal(model.assign(rows.to_pandas()), SEGMENTS[::-1])
        assert model.assign(rows[0]).tolist() == [2]


@pytest.mark.parametrize(
    "bands", [("18-24", "3", "3+"), ("low", "5%", "$10"), ("1,2,3", "1,2", "1.10")], ids=str
)
@pytest.mark.parametrize("kind", ["frame", "file"])
def test_a_category_that_looks_like_a_number_is_known_in_any_batch(bands, kind, tmp_path):
    rows = pl.DataFrame({"band": bands * 20, "size": np.random.default_rng(0).random(60)})
    result = covey.analyze(
        rows, columns=["band", "size"], method="kmeans", k=3, weights={"band": 9}
    )
    assert len(set(result.labels[:3])) == 3
    for batch in ([0], [1], [2], [1, 2]):
        rows[batch].write_csv(tmp_path / "batch.csv")
        placed = result.model.place(rows[batch] if kind == "frame" else tmp_path / "batch.csv")
        assert placed.labels.tolist() == result.labels[batch].tolist()
        assert not [warning for warning in placed.warnings if "fitted rows did not" in warning]


def test_a_missing_column_is_named(model):
    with pytest.raises(covey.CoveyError, match="spending"):
        model.assign(customers().drop("spending"))


def test_rows_with_no_measurements_are_set_aside(model):
    rows = pl.DataFrame({"name": ["a", "b"], "Income (k$)": [None, None], "spending": [None, 200]})
    assert model.assign(rows)[0] == -2
    assert model.assign(rows[0]).tolist() == [-2]


def test_a_far_row_is_judged_before_clipping():
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.normal(size=(980, 2)), rng.normal((40, 0), 0.5, size=(20, 2))])
    model = covey.analyze(rows, method="kmeans", k=2).model
    placed = model.place(np.array([[40.0, 0], [4000, 0], [0, 0]]))
    assert placed.labels[0] == placed.labels[1]
    assert placed.far.tolist() == [False, True, False]
    assert placed.warnings == ("1 row of 3 is far from every cluster.",)


@pytest.mark.parametrize("options", METHODS.values(), ids=METHODS)
def test_far_rows_are_flagged_between_and_beyond_the_clusters(options):
    model = covey.analyze(customers(), **options).model
    rows = pl.DataFrame({"Income (k$)": [31, 80, 30], "spending": [510, 500, 50_000]})
    assert model.place(rows).far.tolist() == [False, True, True]
    assert model.place(customers(seed=1)).far.sum() <= 1


def test_as_much_noise_as_was_analysed_is_not_drift():
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.normal(size=(300, 2)), rng.uniform(-60, 60, (150, 2))])
    model = covey.analyze(rows, eps=1, scale="none").model
    placed = model.place(rows)
    assert placed.far.mean() > 0.25
    assert "drifted" not in " ".join(placed.warnings)
    assert "as a whole has drifted" in model.place(rows * 100).warnings[-1]


@pytest.mark.parametrize("options", METHODS.values(), ids=METHODS)
def test_placing_rows_in_runs_changes_nothing(options, monkeypatch):
    model, rows = covey.analyze(customers(), **options).model, pl.concat([customers(seed=1)] * 3)
    whole = model.place(rows)
    monkeypatch.setattr("covey.model.model._BLOCK_VALUES", 100)
    monkeypatch.setattr("covey.model.model._FEWEST_BLOCK_ROWS", 1)
    in_runs = model.place(rows)
    for name in ("labels", "distances", "far", "memberships"):
        np.testing.assert_array_equal(getattr(in_runs, name), getattr(whole, name))


def test_the_middle_of_a_ring_is_far():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 800)
    rings = np.column_stack([np.cos(angles), np.sin(angles)]) * np.repeat([[2], [5]], 400, axis=0)
    model = covey.analyze(rings, linkage="single", k=2).model
    rows = np.array([[0, 0], [3.5, 0], [0, 2.05], [-5, 0]])
    assert model.place(rows).far.tolist() == [True, True, False, False]


@pytest.mark.parametrize("scale", ["auto", "standard", "robust", "none"])
@pytest.mark.parametrize("factor", [100, 0.01])
def test_another_unit_is_drift(scale, factor):
    def table(seed):
        values = np.random.default_rng(seed).lognormal(3, 1, (400, 2))
        return pl.DataFrame(values, ["amount", "visits"])

    model = covey.analyze(table(0), method="kmeans", k=3, scale=scale).model
    with pytest.warns(covey.CoveyWarning, match=r"drifted .* in 'amount' \(median [^)]*\)\."):
        model.assign(table(1)[:30].with_columns(pl.col("amount") * factor))


@pytest.mark.parametrize("size", [1, 5, 30, 180])
def test_more_of_the_same_is_not_drift(model, size):
    batches = [customers(seed).sample(size, seed=seed) for seed in range(1, 21)]
    assert not [text for rows in batches for text in model.place(rows).warnings if "drift" in text]


@pytest.mark.parametrize("options", [{"eps": 0.5}, {"min_cluster_size": 50}, {"linkage": "ward"}])
def test_a_model_of_rows_keeps_each_only_once_and_says_so(options):
    rows = np.tile(customers()["Income (k$)", "spending"].to_numpy()[::4], (60, 1))
    result = covey.analyze(rows, **options)
    assert len(result.model.rule.rows) == 45
    assert "holds 45 distinct rows" in " ".join(str(result).split())
    assert np.array_equal(result.assign(rows), result.labels)


def test_a_model_that_auto_writes_holds_no_row(tmp_path):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 800)
    rings = np.column_stack([np.cos(angles), np.sin(angles)]) * np.repeat([[2], [5]], 400, axis=0)
    result = covey.analyze(rings + np.random.default_rng(1).normal(0, 0.1, (800, 2)), scale="none")
    result.save(tmp_path)
    saved = (tmp_path / "model.covey").read_bytes()
    assert result.method == "density"
    assert sum(row.tobytes() in saved for row in result.table.to_numpy(order="c")) == 0
    assert result.model.place(np.array([[0.0, 0], [0, 2]])).far.tolist() == [True, False]
