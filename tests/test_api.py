import copy
import json
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, silhouette_samples

import covey
from tests.segments import METHODS, SEGMENTS, customers

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")

FILES = ["clusters.csv", "model.covey", "report.html", "summary.json"]


def test_a_file_a_frame_and_an_array_agree(tmp_path):
    table = customers()
    table.write_csv(tmp_path / "customers.csv")
    array = np.asfortranarray(table.select("Income (k$)", "spending").to_numpy())
    for data in (tmp_path / "customers.csv", table, table.to_pandas(), array):
        result = covey.analyze(data)
        assert np.array_equal(result.labels, SEGMENTS)
        assert (result.k, result.verdict, len(result.columns_used)) == (3, "distinct", 2)


def test_saved_files_hold_the_analysis(tmp_path):
    table = pl.concat([customers(), pl.DataFrame({"name": ["absent"]})], how="diagonal")
    result = covey.analyze(table, method="kmeans", scale="standard", inner_factor=0.8)
    result.save(tmp_path / "new" / "folder")
    assert sorted(path.name for path in (tmp_path / "new" / "folder").iterdir()) == FILES

    written = pl.read_csv(tmp_path / "new" / "folder" / "clusters.csv")
    added = ["cluster", "cluster_name", "silhouette", "distance", "inner", "outlier", "far"]
    assert written.columns == [*table.columns, *added, "set_aside"]
    assert written["cluster"].to_list() == [*SEGMENTS, None]
    assert written["set_aside"][-1] == "no measurements"
    assert result.labels[-1] == -2
    values = customers().select("Income (k$)", "spending").to_numpy()
    values = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    silhouettes = silhouette_samples(values, SEGMENTS)
    assert written["silhouette"][:-1].to_numpy() == pytest.approx(silhouettes, abs=1e-6)
    first = np.linalg.norm(values[:90] - values[:90].mean(axis=0), axis=1)
    assert written["distance"][:90].to_numpy() == pytest.approx(first, rel=1e-6)
    assert np.array_equal(written["inner"][:90], first <= 0.8 * first.mean())

    summary = json.loads((tmp_path / "new" / "folder" / "summary.json").read_text("utf-8"))
    assert summary == result.summary()
    assert (summary["rows"], summary["k"], summary["sizes"]) == (181, 3, [90, 60, 30])
    assert set(summary["columns_left_out"]) == {"name", "region"}
    assert summary["silhouette"] == pytest.approx(silhouettes.mean())
    assert summary["hopkins"] > 0.75
    assert summary["fitted_centres"][2] == pytest.approx(summary["profiles"][2]["centre"])


@pytest.mark.parametrize(
    ("name", "columns"),
    [("fuzzy", {"membership_0", "membership_2"}), ("hdbscan", {"strength", "outlier_score"})],
)
def test_a_method_adds_what_it_knows_of_each_row(tmp_path, name, columns):
    covey.analyze(customers(), **METHODS[name]).save(tmp_path)
    assert columns < set(pl.read_csv(tmp_path / "clusters.csv").columns)


def test_the_same_call_writes_the_same_bytes_on_any_number_of_threads(tmp_path):
    rows = np.random.default_rng(0).lognormal(size=(3000, 3))
    for threads in (1, 3):
        covey.analyze(rows, n_jobs=threads).save(tmp_path / str(threads))
    for name in FILES:
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "3" / name).read_bytes()


def saved(result, folder):
    result.save(folder)
    return [(folder / name).read_bytes() for name in FILES]


def test_threads_can_share_a_frame_and_an_analysis(tmp_path):
    table = pl.concat(customers().iter_slices(50), rechunk=False)
    expected, common = saved(covey.analyze(table), tmp_path), covey.analyze(table)

    def work(turn):
        result = common if turn % 2 else covey.analyze(table)
        assert np.array_equal(result.assign(table), SEGMENTS)
        return saved(result, tmp_path / str(turn))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [expected] * 8


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))])
def test_a_copy_saves_the_same_files_though_the_input_is_gone(duplicate, tmp_path):
    customers().write_csv(source := tmp_path / "in.csv")
    result = covey.analyze(source, method="kmeans", k=3)
    twin, expected = duplicate(result), saved(result, tmp_path / "first")
    source.unlink()
    assert saved(twin, tmp_path / "second") == expected


@pytest.mark.parametrize("as_pandas", [False, True])
def test_later_edits_to_the_data_do_not_reach_the_results(as_pandas, tmp_path):
    data = dict(zip("ab", np.random.default_rng(0).random((2, 50)), strict=True))
    data = pd.DataFrame(data) if as_pandas else data
    result = covey.analyze(data, k=2)
    expected = saved(result, tmp_path)
    (data.iloc if as_pandas else data["a"])[:9] = 99.0
    result.table.drop_in_place("b")
    assert saved(result, tmp_path) == expected


def test_a_full_disk_leaves_the_earlier_files_whole(tmp_path):
    resource = pytest.importorskip("resource")
    earlier, result = saved(covey.analyze(customers()), tmp_path), covey.analyze(customers(), k=2)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room, failing in ((500, "clusters.csv"), (100_000, "report.html")):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(covey.CoveyError, match=f"Cannot write .*{failing}"):
                result.save(tmp_path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert [path.read_bytes() for path in sorted(tmp_path.iterdir())] == earlier


def test_warnings_are_raised_and_listed_for_their_own_caller_only():
    with pytest.warns(covey.CoveyWarning, match="spending") as raised:
        covey.analyze(customers(), scale="none", k=3)
    assert raised[0].filename == __file__
    few = np.repeat([[3.5], [8.5]], 9, axis=0)
    calls = [(few, ["x1"], "kmeans", 4), (customers(), None, "kmeans", 3)] * 4
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda arguments: covey.analyze(*arguments), calls))
    assert [bool(result.warnings) for result in results] == [True, False] * 4


def test_the_inputs_are_never_overwritten(tmp_path):
    customers().write_csv(tmp_path / "clusters.csv")
    with pytest.raises(covey.CoveyError, match=r"clusters\.csv"):
        covey.analyze(tmp_path / "clusters.csv", k=3).save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["clusters.csv"]


@given(
    rows=st.sampled_from([0, 1, 2, 3, 7, 33]),
    columns=st.sampled_from([1, 2, 40]),
    distinct=st.sampled_from([1, 2, 1000]),
    unit=st.sampled_from([1e-150, 1, 1e150]),
    scale=st.sampled_from(["auto", "none"]),
    name=st.sampled_from(list(METHODS)),
)
def test_degenerate_tables_give_an_answer_or_a_clear_error(
    tmp_path_factory, rows, columns, distinct, unit, scale, name
):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(distinct, columns))[rng.integers(distinct, size=rows)] * unit
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            result = covey.analyze(values, scale=scale, **METHODS[name])
    except covey.CoveyError:
        assert rows < 15 or distinct < 3
        return
    result.save(folder := tmp_path_factory.mktemp("out"))
    assert set(result.labels) - {-1} == set(range(result.k))
    assert np.array_equal(covey.load(folder).assign(values), result.labels)


def test_real_customers_get_segments_that_an_analyst_expects(shared):
    result = covey.analyze(shared / "tables" / "Mall_Customers.csv")
    assert result.k in (5, 6)
    assert "high Annual Income" in " ".join(profile.name for profile in result.profiles)


def test_penguins_are_named_by_their_species(shared):
    result = covey.analyze(shared / "tables" / "penguins.csv")
    assert adjusted_rand_score(result.table["species"], result.labels) > 0.75
    assert {"species = Adelie", "species = Gentoo"} <= {
        p.name.split(":")[0] for p in result.profiles
    }


def test_to_frame_gives_back_the_kind_of_frame_with_its_index_and_types():
    frame = customers().to_pandas().set_index("name").astype({"region": "category"})
    frame.iloc[4, :2] = np.nan
    rows = covey.analyze(frame, k=3).to_frame()
    pd.testing.assert_frame_equal(rows[frame.columns], frame)
    assert rows["cluster"].dropna().tolist() == np.delete(SEGMENTS, 4).tolist()
    assert "cluster" not in frame
    for data, kind in (
        (customers(), pl.DataFrame),
        (customers().to_arrow(), type(customers().to_arrow())),
    ):
        rows = covey.analyze(data, k=3).to_frame()
        assert isinstance(rows, kind)
        assert np.array_equal(rows["cluster"], SEGMENTS)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("MiniBatchKMeans", "covey.KMeans"),
        ("fcluster", "covey.cut"),
        ("rand_score", "sklearn.metrics"),
    ],
)
def test_importing_a_name_that_covey_lacks_says_what_to_use(name, advice):
    with pytest.raises(ImportError, match=advice):
        exec(f"from covey import {name}")
    assert not hasattr(covey, name)
