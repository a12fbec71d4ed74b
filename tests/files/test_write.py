import csv
import datetime
import errno
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from covey import CoveyError
from covey.files import write
from covey.files.read import load_table
from covey.files.write import folder_lock, write_all, write_labelled
from covey.files.write_xlsx import check_sheet_size


def numbered(table):
    return pl.DataFrame({"cluster": range(table.frame.height)})


def labelled(table, folder, added=None):
    write_labelled(folder / "out.csv", table, numbered(table) if added is None else added)
    with (folder / "out.csv").open(encoding="utf-8", newline="") as file:
        assert file.read(1) == "\ufeff"
        return list(csv.reader(file))


def sheet_cells(table, folder, added=None):
    write_labelled(folder / "out.xlsx", table, numbered(table) if added is None else added)
    return list(openpyxl.load_workbook(folder / "out.xlsx").active.iter_rows())


def test_every_cell_is_written_as_it_was(load, tmp_path):
    text = "메뉴;id;가격;cluster\n김밥;007;1.200,50;a\n라면;012;NA;b\n"
    text += "떡, 국;12345678901234567890123;-3,0;\n"
    assert labelled(load(text), tmp_path) == [
        ["메뉴", "id", "가격", "cluster", "cluster_2"],
        ["김밥", "007", "1.200,50", "a", "0"],
        ["라면", "012", "NA", "b", "1"],
        ["떡, 국", "12345678901234567890123", "-3,0", "", "2"],
    ]


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("a;b\nx;7,9\ny;1,25\n", 'a,b,cluster\nx,"7,9",0\ny,"1,25",1\n'),
        ("a;b\nx;7.9\ny;1.25\n", "a,b,cluster\nx,7.9,0\ny,1.25,1\n"),
    ],
)
def test_the_output_is_comma_separated_and_reads_back(load, tmp_path, text, written):
    labelled(table := load(text), tmp_path)
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == written
    assert load_table(tmp_path / "out.csv").frame["a", "b"].equals(table.frame)


def test_formulas_stay_text(load, tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "+1-555-0100", "＝1"]
    harmless = ["-", "-5", "+5%", "a=b"]
    lines = [f'"{cell}",{row}.5' for row, cell in enumerate([*formulas, *harmless])]
    header, *rows = labelled(load("\n".join(["=name,size", *lines])), tmp_path)
    assert header[0] == "'=name"
    assert [row[0] for row in rows] == [*(f"'{cell}" for cell in formulas), *harmless]


def test_labels_follow_their_rows_across_blocks(load, small_blocks, tmp_path):
    lines = [f"r{row},{'NA' if row % 50 == 7 else f'{row}.50'}" for row in range(600)]
    _, *rows = labelled(load("\n".join(["name,size", *lines])), tmp_path)
    assert [",".join(row[:2]) for row in rows] == lines
    assert [int(row[2]) for row in rows] == list(range(600))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["=1+1"])])
def test_added_text_is_no_formula(tmp_path, dtype):
    table, added = load_table({"a": [-1]}), pl.DataFrame({"name": ["=1+1"]}, {"name": dtype})
    assert labelled(table, tmp_path, added)[1] == ["-1", "'=1+1"]
    cell = sheet_cells(table, tmp_path, added)[1][1]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    write_labelled(tmp_path / "out.parquet", table, added)
    assert pl.read_parquet_schema(tmp_path / "out.parquet")["name"] == pl.String


SALES = (
    "id;price;dose;note;card\n"
    "007;1.200,50 €;<5;=1+1;1234567890123456789\n"
    "012;NA;7;https://example.org;1\n"
    "150;3,00 €;8;<r><t>x</t></r>;2\n"
)


def test_a_sheet_keeps_text_as_text_and_numbers_as_numbers(load, tmp_path):
    rows = sheet_cells(load(SALES), tmp_path)
    assert [[cell.value for cell in row] for row in rows] == [
        ["id", "price", "dose", "note", "card", "cluster"],
        ["007", 1200.5, "<5", "=1+1", "1234567890123456789", 0],
        ["012", None, 7, "https://example.org", "1", 1],
        ["150", 3, 8, "<r><t>x</t></r>", "2", 2],
    ]
    assert not any(cell.data_type == "f" or cell.hyperlink for row in rows for cell in row)


def test_a_sheet_takes_a_frames_types(tmp_path):
    moment = datetime.datetime(2024, 1, 2, 3, 4)
    frame = pl.DataFrame(
        {
            "at": pl.Series([moment, None]).dt.replace_time_zone("Asia/Seoul"),
            "day": [datetime.date(1850, 1, 2), moment.date()],
            "size": pl.Series([0.1, float("inf")], dtype=pl.Float32),
            "ratio": [float("nan"), 0.5],
            "flag": [True, None],
        }
    )
    _, *rows = sheet_cells(load_table(frame), tmp_path)
    assert [[cell.value for cell in row] for row in rows] == [
        [moment, "1850-01-02", 0.1, None, True, 0],
        [None, datetime.datetime(2024, 1, 2), "inf", 0.5, None, 1],
    ]


def test_what_a_sheet_cannot_hold_is_refused(tmp_path):
    check_sheet_size(2**20 - 1, 2**14)
    with pytest.raises(CoveyError, match="at most 1,048,575 rows"):
        check_sheet_size(2**20, 1)
    with pytest.raises(CoveyError, match="at most 16,384 columns"):
        check_sheet_size(1, 2**14 + 1)
    with pytest.raises(CoveyError, match="32,767 characters, and 'essay' has a longer one"):
        sheet_cells(load_table({"essay": ["a", "b" * 40_000]}), tmp_path)


def test_parquet_has_numbers_where_they_say_all_that_the_cells_did(load, tmp_path):
    table = load(SALES)
    write_labelled(tmp_path / "out.parquet", table, numbered(table))
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert written.row(0) == ("007", 1200.5, "<5", "=1+1", 1234567890123456789, 0)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_other_formats_follow_their_rows_across_blocks(load, small_blocks, tmp_path, suffix):
    table = load("name,size\n" + "".join(f"r{row},{row}\n" for row in range(600)))
    write_labelled(path := tmp_path / f"out{suffix}", table, numbered(table))
    assert load_table(path).frame.rows() == [(f"r{row}", row, row) for row in range(600)]


def write_new(path):
    path.write_text("new")


@pytest.mark.parametrize(
    ("fault", "seen_as"),
    [(OSError(errno.ENOSPC, "No space left"), CoveyError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_failure_leaves_earlier_output_whole(tmp_path, fault, seen_as):
    def fail(path):
        path.write_text("half")
        raise fault

    (tmp_path / "a").write_text("old")
    with pytest.raises(seen_as):
        write_all({tmp_path / "a": write_new, tmp_path / "b": fail})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_so_does_a_kill(tmp_path):
    (tmp_path / "a").write_text("old")
    script = (
        "import signal; from pathlib import Path; from covey.files.write import write_all\n"
        "write_all({Path('a'): Path.touch, Path('b'): lambda _: signal.raise_signal(9)})"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    )
    assert (tmp_path / "a").read_text() == "old" and not (tmp_path / "b").exists()


def test_two_saves_at_once_leave_the_files_of_one(tmp_path, monkeypatch):
    """The second save starts when the first has moved one of its two files into place."""
    replace, is_halfway = Path.replace, threading.Event()

    def save(text):
        write_all({tmp_path / name: lambda path: path.write_text(text) for name in "ab"})

    def interrupted(draft, path):
        replace(draft, path)
        if not is_halfway.is_set():
            is_halfway.set()
            wait([pool.submit(save, "second")], timeout=0.3)

    monkeypatch.setattr(Path, "replace", interrupted)
    with ThreadPoolExecutor(1) as pool:
        save("first")
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"a": "second", "b": "second"}


def test_the_lock_holds_between_processes_and_dies_with_its_holder(tmp_path, monkeypatch):
    script = (
        "from pathlib import Path; from covey.files.write import folder_lock\n"
        "with folder_lock(Path()): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as holder:
        holder.stdout.readline()
        monkeypatch.setattr(write, "_LOCK_SECONDS", 0.05)
        with pytest.raises(CoveyError, match="Another run has been saving"):
            write_all({tmp_path / "a": write_new})
        holder.kill()
    with folder_lock(tmp_path):  # which write_all takes again
        write_all({tmp_path / "a": write_new})
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_folders_are_made_and_private_files_stay_private(tmp_path):
    write_all({(path := tmp_path / "new" / "a"): write_new})
    path.chmod(0o600)
    write_all({path: write_new})
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_the_input_is_never_overwritten_under_any_name(tmp_path):
    (source := tmp_path / "in.csv").write_text("old")
    (tmp_path / "link").symlink_to(tmp_path)
    for target in (source, tmp_path / "link" / "in.csv", tmp_path / "not yet" / ".." / "in.csv"):
        with pytest.raises(CoveyError, match="overwrite the input"):
            write_all({target: write_new}, inputs=[None, source])
    assert source.read_text() == "old"


def test_a_folder_or_a_file_in_the_way(tmp_path):
    (tmp_path / "file").touch()
    for target in (tmp_path, tmp_path / "file" / "a"):
        with pytest.raises(CoveyError, match="Cannot write"):
            write_all({target: write_new})
