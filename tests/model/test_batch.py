"""`covey assign` as a scheduler runs it."""

import json

import polars as pl
import pytest

import covey
from covey.commands.assign import assign
from tests.segments import SEGMENTS, customers

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")


def with_ids(table):
    return table.with_columns(customer_id=pl.Series(f"{n:05}" for n in range(len(table))))


@pytest.fixture
def run(tmp_path):
    covey.analyze(with_ids(customers()), method="kmeans", k=3, names="a,b,c").save(tmp_path)

    def assign_rows(table, out="next.csv", **options):
        table.write_parquet(tmp_path / "in.parquet")
        return assign(tmp_path, tmp_path / "in.parquet", tmp_path / out, **options)

    return assign_rows


def test_json_gives_the_sizes_and_each_columns_drift(run):
    same = json.loads(run(customers(seed=1), json=True))
    assert (same["rows"], same["sizes"], same["drifted"]) == (180, [90, 60, 30], [])
    assert max(same["drift"].values()) < 0.15
    cents = json.loads(run(customers(1).with_columns(pl.col("spending") * 100), json=True))
    assert (cents["far"], cents["drifted"]) == (180, ["spending"])
    assert cents["drift"]["spending"] > 0.9 > 0.15 > cents["drift"]["Income (k$)"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_each_format_can_be_written_and_then_be_the_previous_run(run, tmp_path, suffix):
    run(with_ids(customers()), f"first.{suffix}")
    written = covey.read_table(tmp_path / f"first.{suffix}")
    assert written["cluster"].to_list() == SEGMENTS.tolist()
    assert written["customer_id"][7] == "00007"
    said = run(with_ids(customers(1)).reverse(), previous=tmp_path / f"first.{suffix}")
    assert "180 stayed, 0 moved, 0 new, 0 left" in said


def test_previous_says_who_moved_who_is_new_and_who_left(run, tmp_path):
    table = with_ids(customers(seed=1))
    ids = table["customer_id"].clone().scatter([0, 100, 179], ["00100", "00000", "99999"])
    table = (
        table.with_columns(ids).drop("name")[:-2].vstack(table.with_columns(ids).drop("name")[-1])
    )
    changes = json.loads(run(table, json=True, previous=tmp_path / "clusters.csv"))["previous"]
    assert changes["id_column"] == "customer_id"
    assert changes["moves"] == [{"from": 0, "to": 1, "rows": 1}, {"from": 1, "to": 0, "rows": 1}]
    assert (changes["stayed"], changes["new_ids"]) == (176, ["99999"])
    assert changes["left_ids"] == ["00178", "00179"]
    before = pl.read_csv(tmp_path / "next.csv")["previous_cluster"]
    assert (before[0], before[1], before[100], before[-1]) == (1, 0, 0, None)


def test_previous_is_refused_without_an_id_for_each_row(run, tmp_path):
    table, earlier = with_ids(customers(1)).drop("name"), tmp_path / "clusters.csv"
    with pytest.raises(covey.CoveyError, match="share no ID"):
        run(table.drop("customer_id"), previous=earlier)
    with pytest.raises(covey.CoveyError, match="'00003' stands more than once"):
        run(table.vstack(table[3]), previous=earlier)
    with pytest.raises(covey.CoveyError, match="no 'cluster' column"):
        run(table, previous=tmp_path / "in.parquet")
    assert not (tmp_path / "next.csv").exists()
