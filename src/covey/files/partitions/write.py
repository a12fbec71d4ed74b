"""Writes labelled partitions as a folder of Parquet files that appears whole or not at all."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from covey.core.errors import CoveyError
from covey.files.table import renamed_apart
from covey.files.write import folder_lock, without_enums

# Only a folder of files with such names is ever replaced, so they must be no other program's.
_PART_NAME = re.compile(r"covey-part-[0-9]+\.parquet")
# File managers leave these in any folder that they show.
_FILE_MANAGER_NAME = re.compile(r"\.DS_Store|\._.*|\.directory|Thumbs\.db|desktop\.ini")


def part_paths(folder: Path, count: int) -> list[Path]:
    digits = max(5, len(str(count)))
    return [folder / f"covey-part-{number:0{digits}}.parquet" for number in range(count)]


def write_part(path: Path, cells: pl.DataFrame, added: pl.DataFrame) -> None:
    try:
        with path.open("wb") as file:
            cells.hstack(renamed_apart(without_enums(added), cells.columns)).write_parquet(file)
            file.flush()
            os.fsync(file.fileno())
    except (OSError, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CoveyError(
            f"A Dask worker cannot write in {str(path.parent.parent)!r}: {reason}."
        ) from None


def check_parts_folder(folder: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse a folder that holds an input, or anything but an earlier run's parts."""
    target = Path(os.path.realpath(folder))
    if not target.exists():
        return
    indices = (Path(os.path.realpath(source)) for source in inputs if source is not None)
    if any(index.is_relative_to(target) for index in indices):
        raise CoveyError(f"Writing {str(folder)!r} would overwrite the input. Change --out.")
    if not target.is_dir() or not all(map(_is_replaceable, target.iterdir())):
        raise CoveyError(
            f"Cannot write a folder of Parquet files at {str(folder)!r}: something else is there. "
            "Change --out."
        )


def _is_replaceable(file: Path) -> bool:
    return bool(_PART_NAME.fullmatch(file.name) or _FILE_MANAGER_NAME.fullmatch(file.name))


@contextmanager
def replacing(
    folder: Path, inputs: Iterable[Path | None], alongside: Callable[[], object]
) -> Iterator[Path]:
    """Gives an empty draft, which takes the folder's place if the block and `alongside` succeed."""
    target = Path(os.path.realpath(folder))
    draft, old = (target.with_name(f".{kind}-{os.urandom(4).hex()}") for kind in ("draft", "old"))
    try:
        check_parts_folder(folder, inputs)
        draft.mkdir(parents=True)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        yield draft
        with folder_lock(target.parent):
            alongside()
            try:
                if target.exists():
                    target.rename(old)
                draft.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise CoveyError(f"Cannot write {str(folder)!r}: {error.strerror or error}.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
