"""Writes the labelled table, and sets of files that appear whole or not at all."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import polars as pl

from covey.core.errors import CoveyError
from covey.files.table import Table, unique_names

_WRITTEN_CELLS = 500_000
_FORMULA_START = r"^\s*[-=+@＝＋－＠]|^[\t\r]"
# A signed amount, or a dash that stands for a gap, computes nothing.
_HARMLESS = r"^ *(?:[-+] ?[$€£¥₩]?[0-9.,' \xa0\u202f]+(?:[eE][-+]?[0-9]+)? ?[%$€£¥₩원元円]?|-+) *$"


def write_labelled(path: Path, table: Table, added: pl.DataFrame) -> None:
    """Every cell of `table` as it was written, and beside it the `added` columns."""
    extra = added.clone()
    extra.columns = unique_names(extra.columns, taken=table.frame.columns)
    names = pl.Series([*table.frame.columns, *extra.columns])
    numbers = {c.name for c in table.frame if c.dtype.is_numeric()} - set(table.strays)
    with path.open("wb") as file:
        # Without the byte-order mark, Excel reads UTF-8 in the computer's own code page.
        header = _as_text(names).to_frame().transpose()
        header.write_csv(file, include_bom=True, include_header=False)
        written = 0
        for block in table.cells():
            for cells in block.iter_slices(max(1000, _WRITTEN_CELLS // block.width)):
                texts = (c for c in cells if c.dtype == pl.String and c.name not in numbers)
                safe = cells.with_columns([_as_text(column) for column in texts])
                labelled = safe.hstack(extra.slice(written, cells.height))
                labelled.write_csv(file, include_header=False)
                written += cells.height


def _as_text(cells: pl.Series) -> pl.Series:
    """An apostrophe goes before whatever a spreadsheet would run as a formula."""
    suspects = cells.str.contains(_FORMULA_START).arg_true()
    formulas = suspects.filter(~cells.gather(suspects).str.contains(_HARMLESS))
    if formulas.is_empty():
        return cells
    return cells.clone().scatter(formulas, "'" + cells.gather(formulas))


def check_targets(paths: Iterable[Path], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse to write over an input, by any of its names, or over what is not a file."""
    sources = [source for source in inputs if source is not None and source.exists()]
    for path in paths:
        target = Path(os.path.realpath(path))  # new/../input.csv will exist once new/ is made
        if not os.access(target, os.F_OK):
            continue
        if any(map(target.samefile, sources)):
            raise CoveyError(f"Writing {str(path)!r} would overwrite the input. Change --out.")
        if not target.is_file():
            raise CoveyError(f"Cannot write {str(path)!r}: it is not a file. Change --out.")


def write_all(
    writers: Mapping[Path, Callable[[Path], object]], inputs: Iterable[Path | None] = ()
) -> None:
    """Have each writer fill a draft, and move the drafts into place once all are on disk."""
    check_targets(writers, inputs)
    drafts: dict[Path, Path] = {}
    try:
        for path, write in writers.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = drafts[path] = path.with_name(f".draft-{secrets.token_hex(4)}{path.suffix}")
            write(draft)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if path.exists():
                path.open("ab").close()  # fails now if the file is read-only or Excel holds it
                draft.chmod(path.stat().st_mode)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise CoveyError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
