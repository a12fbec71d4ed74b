import numpy as np
import polars as pl
import pytest

import covey
from covey.files.read import load_table
from covey.prepare import prepare_table
from covey.prepare.imputation import FillColumns, FillGroups, RowSample, fit_groups


def prepared(data, **options):
    return prepare_table(load_table(data), **options)


def blobs(share, direction, rows=600, seed=0):
    rng = np.random.default_rng(seed)
    groups = np.arange(rows) % 2
    points = rng.normal(size=(rows, 3)) + 10 * np.outer(
        groups, direction / np.linalg.norm(direction)
    )
    points[rng.random(points.shape) < share] = np.nan
    return dict(zip(("width", "depth", "heat"), points.T, strict=True)), groups


def filled(rows):
    return rows.preparation.to_original(rows.values)


def test_the_fill_matches_the_naive_rule():
    rng = np.random.default_rng(0)
    rows, groups, weights = rng.normal(size=(200, 5)), rng.normal(size=(7, 5)), rng.random(5)
    rows[rng.random(rows.shape) < 0.4] = np.nan
    nearest = np.array([min(groups, key=lambda g: np.nansum(weights * (r - g) ** 2)) for r in rows])
    expected = np.where(np.isnan(rows), -nearest, rows)
    assert np.array_equal(FillGroups(groups, -groups).fill(rows, weights), expected)


def central_average(values):
    offsets = values - np.sort(values)[(len(values) - 1) // 2]
    radius = np.sort(np.abs(offsets))[max((len(values) + 1) // 2, 3) - 1]
    return values[np.abs(offsets) <= radius * (1 + 1e-9)].mean()


def test_the_groups_values_match_the_naive_rule():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.normal(size=(600, 2)), rng.integers(5, size=600), rng.integers(2, size=600)]
    rows[np.arange(100), rng.integers(4, size=100)] = np.nan
    is_indicator = np.arange(4) == 3
    groups = fit_groups(rows, FillColumns(np.arange(4), np.ones(4), np.zeros(4), is_indicator))
    expected, squares = groups.centres.copy(), (rows[:, None] - groups.centres) ** 2
    for column in range(4):
        nearest = np.nansum(np.delete(squares, column, axis=2), axis=2).argmin(axis=1)
        for group in range(len(expected)):
            values = rows[(nearest == group) & ~np.isnan(rows[:, column]), column]
            if len(values) >= 6:
                average = np.mean if is_indicator[column] else central_average
                expected[group, column] = average(values)
    assert np.mean(expected != groups.centres) > 0.5
    assert np.allclose(groups.values, expected)


@pytest.mark.parametrize("distinct", [5000, 60_000])
def test_a_long_tables_sample_is_that_of_its_parts(distinct):
    rows = pl.DataFrame({"a": np.arange(60_000) % distinct, "b": 0.5})
    whole = RowSample.of(rows)
    merged = RowSample.merged([RowSample.of(part) for part in rows.iter_slices(10_000)])
    assert len(whole.rows) == 4000 and whole.rows.equals(merged.rows)
    assert set(whole.counts) == set(merged.counts) == {60_000 // distinct}


@pytest.mark.parametrize("direction", [[1, 1, 1], [1, 0, 0]])
@pytest.mark.parametrize("share", [0, 0.05, 0.3])
def test_filled_rows_lie_in_a_blob_and_not_between(share, direction):
    direction = np.array(direction)
    preparation = prepared(blobs(share, direction)[0]).preparation
    data, groups = blobs(0.3, direction, seed=1)
    rows = preparation.replay(load_table(data))
    along = filled(rows) @ direction / np.linalg.norm(direction)
    assert np.mean(np.abs(along - 5) < 2) < 0.02
    is_known = ~np.isnan(data["width"])[rows.kept]
    assert np.mean((along > 5)[is_known] == groups[rows.kept][is_known]) > 0.99


@pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")
@pytest.mark.parametrize("direction", [[1, 1, 1], [1, 0, 0]])
@pytest.mark.parametrize("share", [0.05, 0.3])
def test_two_blobs_stay_two(share, direction):
    data, _ = blobs(share, np.array(direction))
    result = covey.analyze(data)
    assert (result.k, result.verdict) == (2, "distinct")
    assert np.array_equal(result.model.assign(data), result.labels)


def test_random_fills_keep_independent_columns_independent():
    rng = np.random.default_rng(0)
    points = np.where(rng.random((4000, 3)) < 0.3, np.nan, rng.normal(size=(4000, 3)))
    wood = np.array([None, "oak", "elm"])[rng.integers(3, size=4000)]
    frame = pl.DataFrame({**dict(zip("abc", points.T, strict=True)), "wood": wood.tolist()})
    rows = prepared(frame, columns=frame.columns)
    drawn = rows.with_random_fills(rows.values, seed=0)
    is_known = ~np.isnan(rows.preparation.scaled(rows.originals).T)
    assert np.array_equal(drawn[is_known], rows.values[is_known])
    assert set(drawn[:, 3:].ravel()) == {0, 1} and (drawn[:, 3:].sum(axis=1) == 1).all()
    np.testing.assert_allclose(drawn[:, :3].std(axis=0), 1, atol=0.04)
    np.testing.assert_allclose(np.corrcoef(drawn[:, :4].T), np.eye(4), atol=0.06)
    other = prepared(frame[::-1], columns=frame.columns[::-1])
    redrawn = other.with_random_fills(other.values, seed=0)[::-1, [4, 3, 2, 0, 1]]
    has_number = is_known[:, :3].any(axis=1)  # the others have twins, which may swap their draws
    np.testing.assert_allclose(redrawn[has_number], drawn[has_number], atol=1e-12)


@pytest.mark.parametrize("share", [0.3, 0.7])
def test_a_country_with_only_recent_years_joins_its_kind(share):
    rng = np.random.default_rng(0)
    kinds = np.arange(150) % 3
    years = np.linspace([10, 80, 40], [20, 55, 90], 30).T[kinds] + rng.normal(0, 2, (150, 30))
    known = years.copy()
    known[rng.random(150) < share, :24] = np.nan
    rows = prepared(dict(zip(map(str, range(1990, 2020)), known.T, strict=True)))
    assert len(rows.columns_used) == 30
    assert np.abs(filled(rows) - years).max() < 12


def test_a_mostly_missing_column_that_nothing_predicts_is_left_out():
    data, _ = blobs(0, np.ones(3))
    data["rare"] = np.where(np.arange(600) % 3, np.nan, np.random.default_rng(1).normal(size=600))
    assert prepared(data).columns_left_out == {"rare": "67% of it is missing"}


@pytest.mark.parametrize("rows", [300, 60_000])
def test_the_order_of_rows_and_columns_changes_nothing(rows):
    frame = pl.DataFrame(blobs(0.2, np.ones(3), rows)[0]).with_columns(pl.col("heat").exp())
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_nan()))
    order = np.random.default_rng(0).permutation(frame.height)
    np.testing.assert_allclose(
        prepared(frame[order, ::-1]).values, prepared(frame).values[order, ::-1], atol=1e-12
    )


def test_partitions_give_the_sample_of_the_whole_table():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"a": rng.integers(90, size=20_000), "b": rng.integers(90, size=20_000)})
    parts = [frame[:7000].cast(pl.Float64), frame[:0], frame[7000:]]
    merged = RowSample.merged([RowSample.of(part) for part in parts]).with_repeats()
    assert np.array_equal(merged.to_numpy(), RowSample.of(frame).with_repeats().to_numpy())


@pytest.mark.parametrize("rows", [8, 40, 600])
def test_no_saved_average_is_a_value_of_the_data(rows):
    result = prepared(blobs(0.1 * (rows > 8), np.ones(3), rows)[0])
    values = result.preparation.scaled(result.originals)
    groups = np.vstack([*vars(result.preparation.fill_groups).values()])
    assert not np.isclose(groups[:, :, None], values, rtol=0, atol=1e-12).any()


def test_a_row_with_only_categories_is_kept():
    rng = np.random.default_rng(0)
    data = {name: rng.choice(["p", "q"], 50).astype(object) for name in "abc"}
    data["age"] = np.r_[np.nan, np.nan, rng.normal(40, 9, 48)]
    for name in "abc":
        data[name][1] = None
    assert prepared(data).set_aside["no measurements"].tolist() == [1]


@pytest.fixture(scope="module")
def songs():
    rng = np.random.default_rng(0)
    kinds = np.arange(700) % 2
    energy, loudness = rng.normal([0.3, 0.8], 0.05, (350, 2)).ravel(), rng.normal(9 * kinds, 1)
    tempo = rng.normal(120, 12, 700).round()
    tempo[41] = 999_999_999
    return pl.DataFrame({"energy": energy, "loudness": loudness, "tempo": tempo})


@pytest.mark.parametrize("options", [{}, {"scale": "standard"}, {"describe": ["tempo"]}])
def test_a_typing_error_is_named_and_counts_as_missing(songs, options):
    result = prepared(songs, **options)
    assert ["'tempo' holds 999999999 in row 42" in warning for warning in result.warnings] == [True]
    shown = (result.described() if "describe" in options else result.measurements())["tempo"]
    assert shown.is_null().arg_true().to_list() == [41]


@pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")
def test_in_new_rows_a_typing_error_is_far_and_another_unit_is_drift(songs):
    result = covey.analyze(songs, method="kmeans", k=2)
    assert all(115 < profile.centre["tempo"] < 125 for profile in result.profiles)
    placed = result.model.place(songs)
    assert np.array_equal(placed.labels, result.labels)
    assert placed.far[41]
    warnings = result.model.place(songs.with_columns(pl.col("tempo") * 1000)).warnings
    assert any("drifted from the ones that were clustered, in 'tempo'" in each for each in warnings)


def test_heavy_tails_hold_no_typing_errors():
    rng = np.random.default_rng(0)
    for rows in (30, 200, 3000):
        tails = np.r_[rng.lognormal(0, 2, (60, rows)), 1 + rng.pareto(1.2, (60, rows))]
        tails[::2] *= rng.random((60, rows)) < 0.6
        assert prepared(tails.T).warnings == []


def test_a_row_that_is_extreme_throughout_is_an_outlier_and_no_typing_error():
    points = np.r_[np.random.default_rng(0).normal(50, 5, (300, 3)), [[1e6] * 3]]
    assert prepared(points).values[-1].tolist() == [4] * 3


def test_real_heavy_tails_are_left_alone(shared):
    for path in [*shared.glob("tables/*.csv"), shared / "large/shuttle.csv.gz"]:
        assert not any("typing" in each for each in prepared(path).warnings), path.name
