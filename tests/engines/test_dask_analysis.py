import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covey
from covey.analysis import registry
from covey.core.errors import CoveyError
from tests.segments import METHODS, customers, order_log, places

da = pytest.importorskip("dask.array", reason="the dask extra is not installed")
dd = pytest.importorskip("dask.dataframe", reason="the dask extra is not installed")
pytestmark = [
    pytest.mark.usefixtures("dask_client"),
    pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning"),
]

RNG = np.random.default_rng(0)
ROWS, SAMPLED = 6000, 500
GROUPS = np.repeat([1, 0, 2], [2000, 3000, 1000])  # sorted, so no partition is like the whole
POINTS = np.array([[0, 0], [12, 0], [0, 12]])[GROUPS] + RNG.normal(size=(ROWS, 2))
TABLE = pl.DataFrame(
    {
        "width": POINTS[:, 0],
        "height": POINTS[:, 1] * 1000 + 1e9,
        "counter": np.arange(ROWS) + 7,
        "kind": np.array(["plum", "fig", "pear"])[GROUPS],
    }
)
GAPS = TABLE.with_columns(
    TABLE["width"].clone().scatter([*range(0, ROWS, 9), 2500], None),
    TABLE["height"].clone().scatter([18, 2500], None),
)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    for name, entry in registry.METHODS.items():
        monkeypatch.setitem(registry.METHODS, name, replace(entry, sample_rows=SAMPLED))


def split(table, folder, cuts=(2500, 2500, 2501), suffix="parquet"):
    """By default into a large part, an empty one, one of a single row, and the rest."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (start, stop) in enumerate(zip((0, *cuts), (*cuts, len(table)), strict=True), 8):
        getattr(table[start:stop], f"write_{suffix}")(folder / f"part-{number}.{suffix}")
    return folder


def saved_rows(result, folder):
    result.save(folder)
    return pl.read_parquet(folder / "clusters.parquet")


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust"])
def test_the_same_centres_and_scaling_give_the_local_labels(tmp_path, scale):
    options = {"init": TABLE[:5], "scale": scale}
    local = covey.analyze(GAPS, **options)
    spread = covey.analyze(split(GAPS, tmp_path) / "*.parquet", engine="dask", **options)
    assert isinstance(spread.labels, da.Array)
    assert_array_equal(spread.labels.compute(), local.labels)
    features = (result.model.preparation.features for result in (spread, local))
    for ours, theirs in zip(*features, strict=True):
        assert ours.scaling.centre == pytest.approx(theirs.scaling.centre, rel=1e-12)
        assert ours.scaling.spread == pytest.approx(theirs.scaling.spread, rel=1e-9)
    ours, theirs = spread.summary(), local.summary()
    for key in ("rows", "rows_used", "rows_set_aside", "sizes", "columns_left_out"):
        assert ours[key] == theirs[key]
    assert ours["rows_set_aside"] == {"no measurements": 2}
    assert "666 missing values filled" in str(spread)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_labels_writes_and_assigns_every_row(tmp_path, method):
    options = {"dbscan": {"eps": 0.2}, "hdbscan": {"min_cluster_size": 300}}.get(method)
    options = options or METHODS[method] | ({} if method == "auto" else {"k": 3})
    result = covey.analyze(split(TABLE, tmp_path / "in"), engine="dask", **options)
    rows = saved_rows(result, tmp_path)
    labels = rows["cluster"].to_numpy()
    assert rows[TABLE.columns].equals(TABLE)
    assert_array_equal(labels, result.labels.compute())
    assert_array_equal(labels, covey.load(tmp_path).assign(TABLE))
    assert (labels == GROUPS).mean() > 0.98
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [summary["noise"], *summary["sizes"]] == np.bincount(labels + 1).tolist()
    assert (summary["rows"], summary["rows_described"]) == (ROWS, SAMPLED)
    assert [labels[p["typical_rows"][0]] for p in summary["profiles"]] == [0, 1, 2]
    on_all = method in ("auto", "kmeans", "fuzzy", "dbscan")
    said = "fitted on every row" if on_all else "fitted on that sample"
    assert said in summary["notes"][0]
    assert said in (tmp_path / "report.html").read_text("utf-8")
    assert "among 6,000 rows" in str(result)


def test_fuzzy_memberships_are_the_local_ones(tmp_path):
    options = {"init": TABLE[[0, 3000, 5500]], "scale": "standard", "method": "fuzzy"}
    rows = saved_rows(
        covey.analyze(split(GAPS, tmp_path / "in"), engine="dask", **options), tmp_path
    )
    memberships = rows.select("^membership_.*$").drop_nulls()
    assert_allclose(
        memberships, covey.analyze(GAPS, **options).findings.clustering.memberships, 1e-5
    )
    assert rows["set_aside"].is_not_null().arg_true().to_list() == [18, 2500]


def test_dbscan_finds_the_small_clusters_that_the_sample_misses(tmp_path):
    options = {"eps": 0.02, "min_samples": 4, "scale": "standard"}
    local = covey.analyze(GAPS, **options)
    spread = covey.analyze(split(GAPS, tmp_path), engine="dask", **options)
    assert local.k > 50
    assert_array_equal(spread.labels.compute(), local.labels)
    assert spread.summary()["sizes"] == local.summary()["sizes"]


def test_eps_is_picked_for_the_density_of_all_rows():
    spread = covey.analyze(da.from_array(POINTS, chunks=2000), min_samples=5, method="dbscan")
    local = covey.analyze(POINTS, min_samples=5, method="dbscan")
    assert spread.model.parameters["eps"] == pytest.approx(local.model.parameters["eps"], rel=0.4)


def test_places_on_the_globe():
    table = pl.concat(places(seed) for seed in range(10))
    spread = covey.analyze(dd.from_pandas(table.to_pandas(), 3), geo="lat,lon", eps=8)
    assert_array_equal(spread.labels.compute(), covey.analyze(table, geo="lat,lon", eps=8).labels)


def test_a_table_that_fits_in_the_sample_gets_the_local_analysis():
    spread, local = covey.analyze(customers(), engine="dask"), covey.analyze(customers())
    assert spread.summary() | {"command": ""} == local.summary() | {"command": ""}


def test_a_column_that_varies_only_outside_the_sample_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr("covey.prepare.selection._RUN_ROWS", 10)
    table = TABLE.with_columns(refund=pl.Series(np.arange(ROWS) == 4321) * 2.5)
    result = covey.analyze(split(table, tmp_path), ["width", "refund"], k=2, engine="dask")
    assert (result.table["refund"] == 0).sum() >= SAMPLED
    assert result.model.preparation.features[1].scaling.spread == pytest.approx(
        table["refund"].std()
    )


def test_a_dask_collection_gets_lazy_labels():
    model = covey.analyze(TABLE, k=3, method="kmeans").model
    labels = model.assign(dd.from_pandas(GAPS.reverse().to_pandas(), 3))
    assert isinstance(labels, da.Array)
    assert_array_equal(labels.compute(), model.assign(GAPS)[::-1])
    unnamed = da.from_array(TABLE[:, :2].to_numpy(), chunks=((5, 0, ROWS - 5), 1))
    assert_array_equal(model.assign(unnamed).compute(), GROUPS)
    with pytest.raises(CoveyError, match="no column 'height'"):
        model.assign(dd.from_pandas(TABLE.drop("height").to_pandas()))


def test_saving_leaves_no_stale_part_and_a_failure_leaves_all_whole(tmp_path):
    def contents():
        return {p: p.is_file() and p.read_bytes() for p in (tmp_path / "out").rglob("*")}

    options = {"engine": "dask", "init": TABLE[:2]}
    covey.analyze(split(TABLE, tmp_path / "many"), **options).save(tmp_path / "out")
    later = covey.analyze(split(TABLE, tmp_path / "few", [3000]), **options)
    assert len(saved_rows(later, tmp_path / "out")) == ROWS
    before = contents()
    assert len(before) == 6
    TABLE[:9].write_parquet(tmp_path / "few" / "part-9.parquet")
    with pytest.raises(CoveyError, match=r"part-9.parquet' has changed"):
        later.save(tmp_path / "out")
    assert contents() == before
    again = covey.analyze(tmp_path / "out" / "clusters.parquet", ["width", "height"], **options)
    with pytest.raises(CoveyError, match="would overwrite the input"):
        again.save(tmp_path / "out")
    assert contents() == before


@pytest.mark.parametrize("method", ["kmeans", "hdbscan"])
def test_both_engines_write_the_same_columns(tmp_path, method):
    options = {"kmeans": {"init": TABLE[[0, 3000, 5500]]}, "hdbscan": {"min_cluster_size": 300}}
    options = options[method] | {"scale": "standard"}
    local = covey.analyze(GAPS, **options).to_frame()
    (tmp_path / "clusters.parquet").mkdir()
    (tmp_path / "clusters.parquet" / ".DS_Store").write_bytes(b"")
    spread = covey.analyze(split(GAPS, tmp_path / "in"), engine="dask", **options)
    rows = saved_rows(spread, tmp_path)
    assert rows.schema == local.schema
    if method == "kmeans":
        assert (rows["silhouette"] - local["silhouette"]).abs().mean() < 0.02
        assert (rows["outlier"] == local["outlier"]).mean() > 0.98


def test_a_log_is_rolled_up_across_partitions(tmp_path):
    log, parts = order_log(), split(order_log(), tmp_path / "in", cuts=(300, 301, 700))
    local, spread = covey.analyze(log, k=2), covey.analyze(parts, k=2, engine="dask")
    assert_array_equal(spread.labels.compute(), local.labels)
    assert saved_rows(spread, tmp_path)[:, :7].equals(local.to_frame()[:, :7])
    assert_array_equal(local.assign(dd.from_pandas(log.to_pandas(), 3)).compute(), local.labels)


def test_mixed_partitions_are_prepared_as_a_local_table_is(tmp_path):
    rng = np.random.default_rng(1)
    table = GAPS.with_columns(
        GAPS["width"].clone().scatter(4321, 999_999_999),
        *(pl.Series(name, rng.choice(["Yes", "No", None], ROWS).tolist()) for name in "ab"),
        email=pl.format("person{}@example.org", "counter"),
    )
    options = {"init": table.drop_nulls()[:5], "scale": "standard"}
    spread = covey.analyze(split(table, tmp_path / "in"), engine="dask", **options)
    assert spread.columns_used == ["width", "height", "kind", "a", "b"]
    assert_array_equal(spread.labels.compute(), covey.analyze(table, **options).labels)
    assert "'width' holds 999999999" in str(spread.summary()["warnings"])
    with pytest.raises(CoveyError, match="--row-weight"):
        covey.analyze(tmp_path / "in", engine="dask", row_weight="counter")
