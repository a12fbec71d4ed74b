import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from covey.analysis.options import Options, flag
from covey.cli import main
from tests.segments import SEGMENTS, customers

EXAMPLES = Path(__file__).parents[1] / "examples"
COVEY = [sys.executable, "-c", "from covey.cli import main; main()"]


@pytest.fixture
def covey(tmp_path, monkeypatch, capsys):
    """Runs a command line beside in.csv, and gives its exit status and what it printed."""
    monkeypatch.chdir(tmp_path)
    customers().write_csv("in.csv")

    def run(line):
        try:
            with warnings.catch_warnings(action="error"):
                main(shlex.split(line))
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COVEY[1:], *arguments],
        capture_output=True,
        check=True,
        text=True,
    )
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_analyze_prints_a_summary_and_writes_beside_the_caller(covey):
    status, out, err = covey("analyze in.csv")
    assert (status, err) == (0, "")
    assert "3 stable segments" in out
    assert str(Path("in-clusters", "report.html")) in out
    assert pl.read_csv("in-clusters/clusters.csv")["cluster"].to_list() == SEGMENTS.tolist()


def test_json_is_the_summary_and_its_command_repeats_the_run(covey):
    line = "analyze in.csv --columns 'spending, Income (k$)' --linkage average --height 200"
    _, out, _ = covey(f"{line} --scale none --seed 3 --inner-factor 2 --json --out a")
    assert out == Path("a/summary.json").read_text("utf-8")
    summary = json.loads(out)
    assert summary["parameters"] == {"k": 3, "linkage": "average", "height": 200}
    assert summary["warnings"]
    assert covey(f"{summary['command'].removeprefix('covey')} --json --out b")[1] == out


def test_assign_gives_the_shares_that_analyze_gave_within_the_width_of_a_terminal(covey):
    values = np.repeat([0, 50, 100], [53, 50, 47]) + np.arange(150) % 7 / 7
    pl.DataFrame({"size": values}).write_csv("sizes.csv")
    _, analysed, _ = covey(f"analyze sizes.csv -k 3 --out out --names 'a,b,{'long ' * 15}name'")
    _, assigned, _ = covey("assign out sizes.csv --out assigned.csv")
    assert re.findall(r"\d+%", assigned) == re.findall(r"\d+%", analysed) == ["36%", "33%", "31%"]
    assert max(map(len, assigned.splitlines())) <= 80


def test_assign_keeps_the_rows_and_reports_drift(covey):
    covey("analyze in.csv --fuzzifier 2 --out out")
    customers(seed=1).write_csv("next.csv")
    status, out, _ = covey("assign out/model.covey next.csv --out assigned.csv")
    written = pl.read_csv("assigned.csv")
    assert (status, "drift" in out, "low Income" in out) == (0, False, True)
    assert written.columns[:8] == [
        *customers().columns,
        "cluster",
        "cluster_name",
        "distance",
        "far",
    ]
    assert written["cluster"].to_list() == SEGMENTS.tolist()
    assert np.array_equal(written.select("^membership_.*$").to_numpy().argmax(axis=1), SEGMENTS)

    customers(seed=1).with_columns(pl.col("spending") * 100).write_csv("cents.csv")
    assert "drifted" in covey("assign out/model.covey cents.csv --out assigned.csv")[1]
    assert pl.read_csv("assigned.csv")["far"].all()


@pytest.mark.parametrize(
    ("line", "quoted"),
    [
        ("analyze absent.csv", "absent.csv"),
        ("analyze in.csv --columns wealth", "wealth"),
        ("analyze in.csv --exclude 'spending,Income (k$)'", "in.csv"),
        ("analyze in.csv -k 181", "181"),
        ("analyze in.csv --min-samples 181", "181"),
        ("analyze in.csv --method kmeans --eps 1", "--eps"),
        ("analyze in.csv --linkage widest", "widest"),
        ("analyze in.csv --scale log", "log"),
        ("analyze in.csv --engine abacus", "abacus"),
        ("analyze in.csv --init absent.csv", "absent.csv"),
        ("analyze in.csv --out in.csv", "in.csv"),
        ("assign in.csv in.csv --out new.csv", "not a Covey model"),
        ("assign model.covey in.csv --out in.csv", "in.csv"),
        ("assign model.covey in.csv --out new.ods", "new.ods"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(covey, line, quoted):
    message, out, _ = covey(line)  # the interpreter prints such a status, and exits with 1
    assert message.startswith("Error: ")
    assert quoted in message
    assert (out, [path.name for path in Path().iterdir()]) == ("", ["in.csv"])


@pytest.mark.parametrize(
    ("line", "quoted"),
    [
        ("analyze in.csv -k few", "'few'"),
        ("analyze in.csv --col a", "--col"),
        ("assign a b", "--out"),
    ],
)
def test_a_malformed_command_line_exits_with_2(covey, line, quoted):
    status, _, err = covey(line)
    assert status == 2
    assert quoted in err.splitlines()[-1]


def test_every_option_of_analyze_is_in_its_help(covey):
    assert "assign" in covey("")[1]
    words = covey("analyze --help")[1].split()
    assert all(flag(field.name) in words for field in fields(Options))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_whose_name_is_not_unicode(covey):
    name = os.fsdecode("고객.csv".encode("cp949"))
    Path("in.csv").rename(name)
    assert json.loads(covey(f"analyze {name} --out out --json")[1])["k"] == 3


def test_a_reader_that_stops_early_causes_no_traceback(tmp_path):
    customers().write_csv(tmp_path / "in.csv")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COVEY, "analyze", "in.csv"], cwd=tmp_path, **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_help_loads_no_numeric_library():
    assert not imported_by("analyze", "--help") & {"numpy", "numba", "polars", "scipy"}


def test_the_menu_example_is_analysed_without_slow_imports(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "menu.py", tmp_path / "menu.csv"], check=True)
    modules = imported_by("analyze", tmp_path / "menu.csv", "--out", tmp_path)
    assert "numba" in modules
    assert not modules & {"sklearn", "pandas", "altair", "dask", "torch"}
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    assert (summary["columns_used"], summary["sizes"]) == (["가격", "판매량"], [40, 30, 30, 20])


def test_the_customers_example_splits_its_largest_segment():
    done = subprocess.run([sys.executable, EXAMPLES / "customers.py"], capture_output=True)
    assert b"2 stable segments among 600 rows" in done.stdout


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_sees_progress_and_ctrl_c_leaves_nothing(tmp_path):
    pl.DataFrame(np.random.default_rng(0).random((150_000, 8))).write_parquet(
        tmp_path / "in.parquet"
    )
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [*COVEY, "analyze", "in.parquet", "--linkage", "average"],
        cwd=tmp_path,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(terminal)
    try:
        shown = b""
        while b"Clustering (" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # a full terminal would block the spinner, so read until it closes
            deadline = time.monotonic() + 60
            while os.read(screen, 4096) and time.monotonic() < deadline:
                pass
        assert process.wait(timeout=10) == 130
    finally:
        process.kill()
        os.close(screen)
    assert [path.name for path in tmp_path.iterdir()] == ["in.parquet"]


def test_a_ctrl_c_that_lands_in_a_finaliser_still_stops_the_command():
    code = """
import signal, time, covey.cli
class Interrupted:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
def analyze(file):
    Interrupted()
    for _ in range(2000):
        time.sleep(0.01)
    print("ran on")
covey.cli.analyze = analyze
covey.cli.main(["analyze", "in.csv"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")


@pytest.mark.skipif(os.name != "posix", reason="needs such file names")
@pytest.mark.parametrize("name", ["-x.csv", "two\nlines.csv", "~me.csv"])
def test_the_repeat_command_runs_as_printed(covey, name):
    customers().with_columns(**{"-dash": 1.5, "a\nb": 2.5}).write_csv(f"./{name}")
    line = shlex.join(["analyze", str(Path(name).absolute()), "--exclude=-dash,a\nb", "-k", "2-3"])
    out = covey(f"{line} --json --out a")[1]
    assert covey(f"{json.loads(out)['command'].removeprefix('covey')} --json --out b")[1] == out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("line", ["analyze in.csv -k 3 --json", "analyze in.csv -k 3"])
def test_output_that_cannot_be_written_is_one_line(tmp_path, line):
    customers().write_csv(tmp_path / "in.csv")
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*COVEY, *line.split()], cwd=tmp_path, stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 1
    assert done.stderr == b"Error: cannot write the output: No space left on device.\n"


def test_a_terminated_run_leaves_no_half_written_files(tmp_path):
    customers().write_csv(tmp_path / "in.csv")
    code = (
        "import signal, covey.api; from covey.cli import main;"
        "covey.api.report_html = lambda _: signal.raise_signal(signal.SIGTERM); main()"
    )
    command = [sys.executable, "-c", code, "analyze", "in.csv", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, b"")
    assert list((tmp_path / "out").iterdir()) == []
