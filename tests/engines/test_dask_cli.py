import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import psutil
import pytest

import covey
from covey.commands.assign import assign
from tests.segments import SEGMENTS, customers

pytest.importorskip("distributed", reason="the dask extra is not installed")


@pytest.fixture(autouse=True)
def parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    customers()[:100].write_parquet("parts/0.parquet")
    customers()[100:].write_parquet("parts/1.parquet")


def run(line, before=""):
    code = f"{before}from covey.cli import main; main()"
    command = [sys.executable, "-c", code, *line.split(), "--engine", "dask"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def refusal(line, before=""):
    done = run(line, before)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


def test_analyze_on_a_cluster_of_its_own():
    done = run("analyze parts/*.parquet --method kmeans -k 3")
    assert (done.returncode, done.stderr) == (0, "")
    assert "3 stable segments" in done.stdout
    rows = pl.read_parquet("parts-clusters/clusters.parquet")
    assert rows["cluster"].to_list() == SEGMENTS.tolist()


def test_assign_on_a_given_scheduler(dask_client):
    covey.analyze(customers(), method="kmeans", k=3).save("model")
    line = f"assign model parts --scheduler {dask_client.scheduler.address} --out"
    done = run(f"{line} new")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Assigned 180 rows.\n\nCluster" in done.stdout  # each sorted part alone has drifted
    assert pl.read_parquet("new")["cluster"].to_list() == SEGMENTS.tolist()
    Path("new/notes.txt").write_text("mine")
    with pytest.raises(covey.CoveyError, match="something else is there"):
        assign(Path("model"), Path("parts"), Path("new"), engine="dask")


def test_an_error_on_a_worker_is_one_line():
    Path("parts/2.parquet").write_bytes(b"PAR1 cut short")
    assert "2.parquet' is damaged" in refusal("analyze parts")


def test_an_unreachable_scheduler_is_one_line():
    with socket.socket() as closed:  # bound, so that nothing else takes the port, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        said = refusal(f"analyze parts --scheduler {address}")
    assert f"Cannot reach a Dask scheduler at '{address}'" in said


def test_partitions_whose_columns_differ_are_one_line(dask_client):
    customers().rename({"spending": "spent"}).write_parquet("parts/2.parquet")
    said = refusal(f"analyze parts --scheduler {dask_client.scheduler.address}")
    assert "2.parquet lacks 'spending' and adds 'spent'" in said


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:x", "web://127.0.0.1:1"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(covey.CoveyError, match="it is not tcp://HOST:PORT"):
        covey.analyze("parts", engine="dask", scheduler=address)


def test_a_missing_extra_is_one_line():
    hide = "import sys; sys.modules['distributed'] = None; "
    assert "needs Covey's dask extra" in refusal("analyze parts", hide)


def test_the_local_cluster_listens_only_on_loopback_and_closes(monkeypatch):
    from covey.engines.dask import cluster

    def listening():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    before = listening()
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "current_client", lambda: None)
        with cluster.connect(None):
            assert {address.ip for address in listening() - before} == {"127.0.0.1"}
    assert listening() == before
