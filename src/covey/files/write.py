"""Writes the labelled rows, and sets of files that appear whole or not at all."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar, cast

import polars as pl
import portalocker

from covey.core.errors import CoveyError
from covey.files.delimited import FileCells
from covey.files.numbers import is_number_alone
from covey.files.overlap import overlapped
from covey.files.table import Table, any_cell, renamed_apart, replace_columns, text_columns
from covey.files.vectors import as_json, holds_number_lists, is_vector
from covey.files.write_xlsx import check_sheet_size, new_workbook, write_rows

Rows = TypeVar("Rows", bound=pl.DataFrame | pl.Series)  # cells, or whole lines of CSV

_LOCK_NAME = ".covey.lock"
_LOCK_SECONDS = 120
_locked_folders: ContextVar[frozenset[Path]] = ContextVar("locked_folders", default=frozenset())

_WRITTEN_CELLS = 500_000
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_NEEDS_QUOTES = re.compile(r'[,"\r\n]|^$')
_FORMULA_START = r"^\s*[-=+@＝＋－＠]|^[\t\r]"
# A signed amount, or a dash that means a missing value, computes nothing.
_HARMLESS = r"^ *(?:[-+] ?[$€£¥₩]?[0-9.,' \xa0\u202f]+(?:[eE][-+]?[0-9]+)? ?[%$€£¥₩원元円]?|-+) *$"


def write_labelled(path: Path, table: Table, added: pl.DataFrame) -> None:
    """The rows of `table` with the `added` columns: xlsx or Parquet by the suffix, or else CSV."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        check_sheet_size(table.frame.height, table.frame.width + added.width)
        with new_workbook(path) as book:
            write_rows(book, "Rows", labelled_blocks(table, added, typed=True))
    elif suffix == ".parquet":
        blocks = labelled_blocks(table, added, typed=True, mixed=False)
        with path.open("wb") as file:
            pl.concat(blocks, rechunk=False).write_parquet(file)
    else:
        _write_csv(path, table, added)


def labelled_blocks(
    table: Table, added: pl.DataFrame, *, typed: bool = False, mixed: bool = True
) -> Iterator[pl.DataFrame]:
    """Blocks of the rows of `table` as they were written, each beside its part of `added`.

    With `typed`, text that was read as numbers or vectors is given as such. A cell that says more
    than its number, such as <5 or 7 kg, stays text: alone if `mixed`, as `write_rows` takes it,
    and otherwise with all of its column.
    """
    start = 0
    for cells, labels in _beside(table.cells(), renamed_apart(added, table.frame.columns)):
        if typed:
            cells = _typed(cells, table.frame.slice(start, cells.height), table.annotated, mixed)
        yield cells.hstack(without_enums(labels))
        start += cells.height


def without_enums(added: pl.DataFrame) -> pl.DataFrame:
    """An Enum saves memory, but users expect plain text."""
    return replace_columns(added, [c.cast(pl.String) for c in added if c.dtype in _TEXT_TYPES])


def _beside(blocks: Iterable[Rows], added: pl.DataFrame) -> Iterator[tuple[Rows, pl.DataFrame]]:
    """Pieces of the blocks, each with its rows of `added`."""
    start = 0
    for block in blocks:
        for rows in [block] if isinstance(block, pl.Series) else _slices(block):
            yield cast(Rows, rows), added.slice(start, len(rows))
            start += len(rows)


def _slices(block: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Few enough rows at a time to hold as text. A vector is as large as hundreds of cells."""
    has_vectors = any(map(holds_number_lists, block.dtypes))
    return block.iter_slices(1000 if has_vectors else max(1000, _WRITTEN_CELLS // block.width))


def _typed(
    cells: pl.DataFrame, read: pl.DataFrame, annotated: frozenset[str], mixed: bool
) -> pl.DataFrame:
    columns = []
    for written, values in zip(cells, read, strict=True):
        if written.dtype != pl.String or not (values.dtype.is_numeric() or is_vector(values.dtype)):
            continue
        if written.name not in annotated:
            columns.append(values)
        elif mixed:
            is_number = is_number_alone(written) & values.is_not_null()
            parts = {"number": values.set(~is_number, None), "text": written.set(is_number, None)}
            columns.append(pl.DataFrame(parts).to_struct(written.name))
    return replace_columns(cells, columns)


def _write_csv(path: Path, table: Table, added: pl.DataFrame) -> None:
    # A number alone is never a formula, so only the other columns need checking.
    names = table.frame.columns
    types = zip(names, table.frame.dtypes, strict=True)
    others = [name for name, dtype in types if not dtype.is_numeric() or name in table.annotated]
    extra = renamed_apart(pl.DataFrame([_as_enum(column) for column in added]), names)
    blocks: Iterator[pl.DataFrame | pl.Series] = table.cells()
    # Copying the input's lines is several times faster than splitting and joining their cells.
    if isinstance(table.cells, FileCells) and not table.annotated:
        texts = text_columns(table.frame)
        if not any(any_cell(texts, _is_formula)):
            blocks = table.cells.lines_or_cells()
    spellings = {column.name: _spellings(column) for column in extra if column.dtype == pl.Enum}
    with path.open("wb") as file:
        # Without the byte-order mark, Excel reads UTF-8 in the computer's own code page.
        header = map(_quoted, _as_text(pl.Series([*names, *extra.columns])))
        file.write(f"{','.join(header)}\n".encode("utf-8-sig"))
        for block, labels in _beside(blocks, extra):
            if isinstance(block, pl.Series):
                spelled = [each.gather(labels[n].to_physical()) for n, each in spellings.items()]
                lines = replace_columns(labels, spelled).insert_column(0, block.alias(names[0]))
                lines.write_csv(file, include_header=False, quote_style="never")
            else:
                cells = _csv_cells(block.hstack(labels), others + extra.columns)
                cells.write_csv(file, include_header=False)


def _csv_cells(cells: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """`cells`, with the vectors among `names` as JSON and the text safe from a spreadsheet."""
    columns = [cells[name] for name in names]
    lists = [as_json(column) for column in columns if holds_number_lists(column.dtype)]
    texts = [c.cast(pl.String) for c in columns if c.dtype in _TEXT_TYPES]
    found = any_cell(texts, _is_formula)
    texts = [_as_text(c) if is_found else c for c, is_found in zip(texts, found, strict=True)]
    return replace_columns(cells, lists + texts)


def _as_enum(column: pl.Series) -> pl.Series:
    """An added column of text has only a few values, so each need be escaped only once."""
    if column.dtype not in (pl.String, pl.Categorical):
        return column
    return column.cast(pl.String).cast(pl.Enum(column.unique().drop_nulls().cast(pl.String)))


def _spellings(column: pl.Series) -> pl.Series:
    """Each of an Enum's categories as a cell of CSV."""
    categories = _as_text(column.dtype.categories)  # type: ignore[attr-defined]
    return pl.Series(column.name, map(_quoted, categories), pl.String)


def _quoted(text: str) -> str:
    """With the quotes that CSV needs, as Polars would write it."""
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _is_formula(cells: pl.Series) -> pl.Series:
    suspects = cells.str.contains(_FORMULA_START)
    return suspects & ~cells.str.contains(_HARMLESS) if suspects.any() else suspects


def _as_text(cells: pl.Series) -> pl.Series:
    """An apostrophe goes before whatever a spreadsheet would run as a formula."""
    formulas = _is_formula(cells).arg_true()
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


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Keeps other threads and processes from moving their files into `folder`, which must exist.

    The caller may take the lock again inside the block. The system frees it if the holder dies.
    """
    folder, held = Path(os.path.realpath(folder)), _locked_folders.get()
    with ExitStack() as stack:
        if folder not in held:
            lock = portalocker.TemporaryFileLock(
                folder / _LOCK_NAME, _LOCK_SECONDS, check_interval=0.01, fail_when_locked=False
            )
            try:
                stack.enter_context(lock)
            except portalocker.AlreadyLocked:
                raise CoveyError(
                    f"Another run has been saving to {str(folder)!r} for over {_LOCK_SECONDS} "
                    "seconds. Wait for it, or change --out."
                ) from None
            except portalocker.LockException:
                pass  # some network file systems have no locks, and saving there must still work
        stack.callback(_locked_folders.reset, _locked_folders.set(held | {folder}))
        yield


def write_all(
    writers: Mapping[Path, Callable[[Path], object]], inputs: Iterable[Path | None] = ()
) -> None:
    """Have each writer fill a draft, and move the drafts into place once all are on disk."""
    check_targets(writers, inputs)
    drafts: dict[Path, Path] = {}

    def filled_drafts() -> Iterator[Path]:
        for path, write in writers.items():
            with _naming_failures(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                drafts[path] = path.with_name(f".draft-{os.urandom(4).hex()}{path.suffix}")
                write(drafts[path])
            yield path

    def flush(path: Path) -> None:
        with _naming_failures(path), drafts[path].open("r+b") as file:
            os.fsync(file.fileno())

    try:
        list(overlapped(flush, filled_drafts()))  # the disk catches up while the next is filled
        with ExitStack() as locks:
            for folder in sorted({path.parent for path in drafts}):
                with _naming_failures(folder):
                    locks.enter_context(folder_lock(folder))
            for path, draft in drafts.items():
                with _naming_failures(path):
                    if path.exists():
                        path.open("ab").close()  # fails now if it is read-only or Excel holds it
                        draft.chmod(path.stat().st_mode)
            for path, draft in drafts.items():
                with _naming_failures(path):
                    draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CoveyError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from None
