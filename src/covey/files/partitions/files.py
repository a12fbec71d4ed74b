"""Finds the files that a path, folder or pattern means."""

import glob
import os
import re
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from covey.core.errors import CoveyError
from covey.core.parameters import user_path
from covey.files.read import refuse_url

_TABLE_SUFFIXES = (".parquet", ".parq", ".pq", ".csv", ".tsv", ".gz")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

Keys = dict[str, str | None]


def find_files(source: str | os.PathLike[str]) -> dict[Path, Keys]:
    """Each file, part-9 before part-10, with the columns that its key=value folders spell."""
    refuse_url(source)
    path = user_path(source).absolute()
    if path.exists():
        root, matches = path, [path]
    else:
        root = Path(*takewhile(lambda part: not re.search(r"[*?[]", part), path.parts))
        matches = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        matches = [match for match in matches if not _is_bookkeeping(match)]
    try:
        files = {file for match in matches for file in _files_in(match)}
    except OSError as error:
        raise CoveyError(f"Cannot read {error.filename!r}: {error.strerror}.") from None
    if not files:
        raise CoveyError(f"There is no Parquet or CSV file at {os.fspath(source)!r}.")
    return {file: _keys(file.relative_to(root)) for file in sorted(files, key=_natural_order)}


def _files_in(path: Path) -> list[Path]:
    """Other subfolders are passed over, since one may hold an earlier run's output."""
    if not path.is_dir():
        return [path]
    return [
        file
        for entry in path.iterdir()
        if not _is_bookkeeping(entry)
        and ("=" in entry.name if entry.is_dir() else entry.suffix.lower() in _TABLE_SUFFIXES)
        for file in _files_in(entry)
    ]


def _is_bookkeeping(path: Path) -> bool:
    """Such as the _SUCCESS and _metadata that Spark and Dask leave."""
    return path.name.startswith(".") or (path.name.startswith("_") and not path.suffix)


def _keys(file: Path) -> Keys:
    pairs = (folder.split("=", 1) for folder in file.parent.parts if "=" in folder)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def _natural_order(path: Path) -> tuple[list[str | int], Path]:
    runs = re.split(r"([0-9]+)", str(path))
    return [int(run) if index % 2 else run for index, run in enumerate(runs)], path
