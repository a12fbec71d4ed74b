"""The command line. Numeric libraries load only once a command runs, so that help is instant."""

import gc
import io
import logging
import os
import signal
import sys
from _thread import interrupt_main
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Timer
from types import ModuleType
from typing import Any

from covey import __version__
from covey.core import progress
from covey.core.errors import CoveyError, collect_warnings

# Each option's flag, the kind of value that it takes, and its help.
_COLUMNS = (
    ("--columns", "A,B", "Cluster on just these columns."),
    ("--exclude", "A,B", "Do not cluster on these columns."),
    ("--geo", "LAT,LON", "Cluster places given in degrees. Distances are in km."),
    ("--scale", "NAME", "auto (default), standard, minmax, robust, shares or none."),
)
_CLUSTERING = (
    ("--method", "NAME", "auto (default), kmeans, fuzzy, dbscan, hdbscan or hierarchical."),
    ("-k", "N", "The number of clusters. Default: chosen."),
    ("--seed", "N", "The seed of every random draw. Default: 0."),
    ("--inner-factor", "X", "Inner rows lie within X mean distances of the centre. Default: 1.2."),
)
_METHODS = (
    ("--init", "FILE", "kmeans, fuzzy: starting centres, in original units."),
    ("--center", "NAME", "kmeans: mean, median or medoid."),
    ("--fuzzifier", "X", "fuzzy: m, above 1. Default: 2."),
    ("--eps", "X", "dbscan: the radius, in scaled units. Default: chosen."),
    ("--min-samples", "N", "hdbscan, dbscan: the rows that make a place dense."),
    ("--min-cluster-size", "N", "hdbscan: the smallest cluster."),
    ("--linkage", "NAME", "hierarchical: ward, single, complete, average or centroid."),
    ("--height", "X", "hierarchical: where to cut the tree."),
)
_READING = (
    ("--sheet", "NAME", "The sheet of a workbook."),
    ("--encoding", "NAME", "The encoding of a text file, such as cp949."),
    ("--decimal", "NAME", "The decimal mark: point or comma."),
)
_ENGINE = (
    ("--engine", "NAME", "local (default), dask or, for analyze, gpu."),
    ("--scheduler", "ADDRESS", "The Dask scheduler to use."),
)
_TYPES = {"N": int, "X": float, "FILE": Path}
_FILE = "A CSV, TSV, Parquet or sheet file. With --engine dask, also a folder or a quoted pattern."


def main(argv: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack the table's script
    logging.disable()  # Dask logs a traceback beside each error that it raises
    parser = _parser()
    arguments = vars(parser.parse_args(argv))
    try:
        with _stopping_on_ctrl_c():
            arguments.pop("command", parser.print_help)(**arguments)
            sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except CoveyError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer rows or columns, or --engine dask.")


def analyze(file: Path, out: Path | None = None, json: bool = False, **options: Any) -> None:
    folder = out or _default_folder(file)
    with _working():
        result = _load_commands().analyze(file, folder, **options)
    if json:
        sys.stdout.buffer.write(result.summary_json().encode())
    else:
        rows = "clusters.parquet" if options.get("engine") == "dask" else "clusters.csv"
        print(f"{result}\n\nReport:        {folder / 'report.html'}")
        print(f"Labelled rows: {folder / rows}")


def assign(out: Path, **arguments: Any) -> None:
    with _working():
        summary = _load_commands().assign(out=out, **arguments)
    print(f"{summary}\n\nWrote {out}")


def _parser() -> ArgumentParser:
    about = "Find the clusters in a table, describe them, and say how far to trust them."
    parser = ArgumentParser(prog="covey", description=about, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"covey {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add_command(command: Any, usage: str, about: str, groups: dict[str, Any]) -> ArgumentParser:
        own = commands.add_parser(
            command.__name__,
            usage=f"%(prog)s {usage} [options]",
            help=about,
            description=about,
            allow_abbrev=False,
            argument_default=SUPPRESS,  # an option that is left out takes the library's default
        )
        own.set_defaults(command=command)
        for title, options in (groups | {"reading": _READING, "engines": _ENGINE}).items():
            group = own.add_argument_group(title)
            for flag, kind, text in options:
                group.add_argument(flag, metavar=kind, type=_TYPES.get(kind, str), help=text)
        return own

    about = "Cluster the rows of a table, and write a report."
    groups = {"columns": _COLUMNS, "clustering": _CLUSTERING, "selecting a method": _METHODS}
    add = add_command(analyze, "FILE", about, groups).add_argument
    add("file", metavar="FILE", type=Path, help=_FILE)
    files = "report.html, clusters.csv, summary.json and model.covey"
    add("--out", metavar="DIR", type=Path, help=f"The folder for {files}. Default: NAME-clusters.")
    add("--json", action="store_true", help="Print summary.json instead of the summary.")

    about = "Put new rows into the clusters of an earlier analysis."
    add = add_command(assign, "MODEL FILE --out FILE", about, {}).add_argument
    add("model", metavar="MODEL", type=Path, help="The model.covey of an analysis.")
    add("file", metavar="FILE", type=Path, help=_FILE)
    written = "The CSV file to write; on Dask, a Parquet folder."
    add("--out", metavar="FILE", type=Path, required=True, help=written)
    return parser


def _default_folder(file: Path) -> Path:
    """Named after the file, or after the folder that a pattern searches."""
    parts = file.absolute().parts
    name = next(part for part in reversed(parts) if file.exists() or not set(part) & set("*?["))
    return Path(f"{Path(name.removesuffix('.gz')).stem}-clusters")


def _load_commands() -> ModuleType:
    # Polars' allocator would keep freed memory for over a second, by which time more is in use.
    os.environ["_RJEM_MALLOC_CONF"] = "dirty_decay_ms:50,muzzy_decay_ms:0"
    gc.disable()  # imports make many objects and no garbage, and scans of them are slow
    from covey import commands

    gc.freeze()
    gc.enable()
    return commands


@contextmanager
def _working() -> Iterator[None]:
    """Show each stage on a terminal. Warnings are kept back, because the summaries list them."""
    with ExitStack() as stack:
        stack.enter_context(collect_warnings())
        if sys.stderr.isatty():
            from rich.console import Console

            status = stack.enter_context(Console(stderr=True, markup=False).status("Starting"))
            stack.enter_context(progress.listen(status.update))
        yield


@contextmanager
def _stopping_on_ctrl_c() -> Iterator[None]:
    """Inside the compiler, Ctrl-C may be dropped by a finaliser, or turn into some other error."""
    presses = []

    def interrupt(*_: Any) -> None:
        presses.append(True)
        raise KeyboardInterrupt

    def dropped(error: Any) -> None:
        if error.exc_type is KeyboardInterrupt:
            Timer(0.05, interrupt_main).start()
        elif not presses:
            sys.__unraisablehook__(error)

    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = dropped
    try:
        yield
    finally:
        if presses:
            sys.exit(130)
