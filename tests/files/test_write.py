import csv
import errno
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from covey import CoveyError
from covey.files.read import load_table
from covey.files.write import write_all, write_labelled


def labelled(table, folder):
    count = table.frame.height
    added = {"cluster": np.arange(count), "score": np.r_[np.nan, np.full(count - 1, 0.5)]}
    write_labelled(folder / "out.csv", table, pl.DataFrame(added, nan_to_null=True))
    with (folder / "out.csv").open(encoding="utf-8", newline="") as file:
        assert file.read(1) == "\ufeff"
        return list(csv.reader(file))


def test_every_cell_is_written_as_it_was(load, tmp_path):
    text = "메뉴;id;가격;cluster\n김밥;007;1.200,50;a\n라면;012;NA;b\n"
    text += "떡, 국;12345678901234567890123;-3,0;\n"
    assert labelled(load(text), tmp_path) == [
        ["메뉴", "id", "가격", "cluster", "cluster_2", "score"],
        ["김밥", "007", "1.200,50", "a", "0", ""],
        ["라면", "012", "NA", "b", "1", "0.5"],
        ["떡, 국", "12345678901234567890123", "-3,0", "", "2", "0.5"],
    ]


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("a;b\nx;7,9\ny;1,25\n", 'a,b,cluster,score\nx,"7,9",0,\ny,"1,25",1,0.5\n'),
        ("a;b\nx;7.9\ny;1.25\n", "a,b,cluster,score\nx,7.9,0,\ny,1.25,1,0.5\n"),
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
    assert [int(row[2]) for row in rows] == list(range(len(rows)))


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
