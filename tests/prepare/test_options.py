import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist

from covey import CoveyError
from covey.files.read import load_table
from covey.prepare import prepare_table
from covey.prepare.feature_info import FeatureInfo

N = 120
rng = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {name: rng.lognormal(size=N) for name in ["A1", "A2", "O5", "MntFish", "MntGold", "t[1]"]}
    | {"wood": rng.choice(["oak", "elm", "ash"], N), "n": rng.integers(1, 6, N)}
)
NUMBERS = FRAME.columns[:6]


def prepared(data=FRAME, **options):
    return prepare_table(load_table(data), **options)


@pytest.mark.parametrize(
    ("options", "used"),
    [
        ({"columns": ["a1:o5"]}, ["A1", "A2", "O5"]),
        ({"columns": ["mnt*", "A?", "t[*"]}, ["MntFish", "MntGold", "A1", "A2", "t[1]"]),
        ({"columns": ["A1:MntGold"], "exclude": ["A*"], "describe": ["O5"]}, NUMBERS[3:5]),
        ({"columns": ["A1", "O5"], "describe": ["*"]}, ["A1", "O5"]),
        (
            {"weights": {"Mnt*": 0, "MntGold": 2, "wood": 1}},
            [n for n in FRAME.columns if n != "MntFish"],
        ),
    ],
)
def test_ranges_and_patterns(options, used):
    assert prepared(**options).columns_used == used


@pytest.mark.parametrize("name", ["A1:O5", "Mnt*"])
def test_a_column_with_that_very_name_comes_first(name):
    assert prepared(FRAME.rename({"n": name}), columns=[name]).columns_used == [name]


def test_described_columns_keep_the_users_order():
    result = prepared(describe=["n", "wood", "A2"], exclude=["A1"])
    assert result.outcomes == ["n", "wood", "A2"]
    assert set(result.described().columns) == {"n", "wood", "A2"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["O5:A1"]}, "backwards. Write A1:O5"),
        ({"describe": ["Z*"]}, "No column .* matches 'Z"),
        ({"describe": ["A1"], "exclude": ["a1"]}, "both in --describe and in --exclude"),
        ({"weights": {"A9": 2}}, "no column 'A9'"),
        ({"weights": {"A1": -2}}, "weight of 'A1'"),
        ({"weights": {"A1": 2}, "describe": ["A1"]}, "--weights names 'A1'"),
        ({"weights": {"A1": 2}, "metric": "hamming"}, "--metric hamming"),
        ({"row_weight": "A*"}, "takes one column"),
        ({"row_weight": "wood"}, "'wood' holds cells that are not numbers"),
        ({"metric": "nearness"}, "nearness"),
        ({"metric": "haversine"}, "--geo"),
        ({"text_model": "any"}, "needs a column of free text"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(CoveyError, match=message):
        prepared(**options)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "correlation"])
def test_a_weight_counts_as_that_many_copies(metric):
    frame = FRAME[:, :4].with_columns(pl.when(pl.int_range(N) % 9 > 0).then("O5"))
    copied = frame.with_columns(B1="A1", C1="A1")
    weighted = prepared(frame, weights={"A1": 3}, metric=metric)
    distance = "cityblock" if metric == "manhattan" else "euclidean"
    np.testing.assert_allclose(
        pdist(weighted.values, distance),
        pdist(prepared(copied, columns=copied.columns, metric=metric).values, distance),
        atol=1e-9,
    )
    assert FeatureInfo.of(weighted.preparation).has_fixed_weights


@pytest.mark.parametrize("scale", ["auto", "standard", "minmax", "robust"])
def test_row_weights_scale_as_repeated_rows_do(scale):
    repeats = np.repeat(np.arange(N), FRAME["n"])
    weighted = prepared(row_weight="n", scale=scale)
    assert (weighted.columns_used, weighted.row_weights.tolist()) == (NUMBERS, [*FRAME["n"]])
    expected = prepared(FRAME[repeats].drop("n"), scale=scale).values
    np.testing.assert_allclose(weighted.values[repeats], expected)
    fractions = prepared(FRAME.with_columns(pl.col("n") / 7), row_weight="n", scale=scale)
    np.testing.assert_allclose(fractions.values[repeats], expected, rtol=0.03, atol=0.03)


def test_rows_without_weight_are_set_aside_and_bad_weights_refused():
    def with_weights(*first):
        weights = pl.Series("n", [*first, *["2"] * (N - len(first))], pl.String)
        return prepared(FRAME.with_columns(weights), row_weight="n")

    assert with_weights("1.5", "0", None).set_aside["no weight"].tolist() == [1, 2]
    for first, message in [
        (["1", "-3"], "is -3 in row 2"),
        (["heavy"], "not numbers"),
        ([None] * N, "has none"),
    ]:
        with pytest.raises(CoveyError, match=message):
            with_weights(*first)


def test_an_earlier_preparation_is_kept_while_the_other_columns_describe():
    earlier = prepared(columns=["A1", "wood"]).reweighted(np.arange(4.0)).preparation
    later = FRAME.with_columns(pl.col("A1") * 2).rename({"wood": "Wood"})
    result = prepared(later, like=earlier, exclude=["Mnt*"], describe=["n"])
    assert np.array_equal(result.values, earlier.replay(load_table(later)).values)
    assert set(result.described().columns) == {"wood", "A2", "O5", "t[1]", "n"}
    with pytest.raises(CoveyError, match="uses 'A1', so it cannot be in --exclude"):
        prepared(like=earlier, exclude=["A1"])


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_curves_are_compared_by_shape_without_standardising(metric):
    curves = rng.lognormal(size=(N, 24)) * np.geomspace(1, 100, 24)
    result = prepared({f"h{hour:02}": own for hour, own in enumerate(curves.T)}, metric=metric)
    assert result.preparation.metric == "cosine"
    np.testing.assert_allclose(pdist(result.values, "sqeuclidean") / 2, pdist(curves, metric))
    unlike = {"age": curves[:, 0], "income": curves[:, 1] * 1e4, "spend": curves[:, 2]}
    assert prepared(unlike, metric=metric).preparation.scale == "auto"


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_metrics_that_count_matches_keep_zeros_and_ones(metric):
    baskets = rng.random((N, 5)) < 0.3
    result = prepared(
        dict(zip("abcde", np.where(baskets, "yes", "no").T, strict=True)), metric=metric
    )
    assert result.preparation.metric == metric
    assert np.array_equal(result.values, baskets)
