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
from importlib import import_module
from pathlib import Path
from threading import Timer
from types import ModuleType
from typing import Any

from covey import __version__
from covey.analysis.options import DECLARATIONS, SWITCH, Options, flag
from covey.analysis.registry import methods_taking
from covey.core import progress
from covey.core.errors import CoveyError, collect_warnings

_FILE = (
    "A CSV, TSV, JSON Lines, Parquet, xlsx, xls, ods or npy file. With --engine dask, also a "
    "folder or a quoted pattern."
)


def main(argv: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack the table's script
    logging.disable()  # Dask logs a traceback beside each error that it raises
    parser = _parser()
    try:
        with _stopping_on_signals(), _flushing_output():
            arguments = vars(parser.parse_args(argv))
            arguments.pop("command", parser.print_help)(**arguments)
    except BrokenPipeError:  # a reader such as `head` has seen enough
        _discard_output()
    except OSError as error:  # Covey's own files raise a CoveyError
        if error.filename is not None:
            sys.exit(f"Error: {error}.")
        _discard_output()
        sys.exit(f"Error: cannot write the output: {error.strerror or error}.")
    except CoveyError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer rows or columns, or --engine dask.")


@contextmanager
def _flushing_output() -> Iterator[None]:
    try:
        yield
    finally:
        sys.stdout.flush()


def _discard_output() -> None:
    """Keep Python from trying again, as it exits, to write what is left."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def analyze(file: Path, out: Path | None = None, json: bool = False, **options: Any) -> None:
    from covey.core.precompile import compiling_in_parallel
    from covey.report import chart_script

    folder = out or _default_folder(file)
    bundling = "" if chart_script.is_cached() else "covey.report.chart_script:chart_script"
    with _working(), compiling_in_parallel(bundling):
        result = _load("commands.analyze").analyze(file, folder, **options)
    if json:
        sys.stdout.buffer.write(result.summary_json().encode())
    else:
        rows = "clusters.parquet" if options.get("engine") == "dask" else "clusters.csv"
        print(f"{result}\n\nReport:        {folder / 'report.html'}")
        print(f"Labelled rows: {folder / rows}")
        if options.get("xlsx"):
            print(f"Workbook:      {folder / 'segments.xlsx'}")


def assign(out: Path, json: bool = False, **arguments: Any) -> None:
    with _working():
        summary = _load("commands.assign").assign(out=out, json=json, **arguments)
    if json:
        sys.stdout.buffer.write(summary.encode())
    else:
        print(f"{summary}\n\nWrote {out}")


def sql(model: Path, **arguments: Any) -> None:
    query = _load("model.file").load(model).to_sql(**arguments)
    sys.stdout.buffer.write(f"{query};\n".encode())


def _parser() -> ArgumentParser:
    about = "Find the clusters in a table, describe them, and say how far to trust them."
    parser = ArgumentParser(prog="covey", description=about, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"covey {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add_command(command: Any, usage: str, about: str, *groups: str) -> ArgumentParser:
        own = commands.add_parser(
            command.__name__,
            usage=f"%(prog)s {usage} [options]",
            help=about,
            description=about,
            allow_abbrev=False,
            argument_default=SUPPRESS,  # an option that is left out takes the library's default
        )
        own.set_defaults(command=command)
        for group in groups:
            _add_options(own, group)
        return own

    about = "Cluster the rows of a table, and write a report."
    groups = dict.fromkeys(declaration.group for declaration in DECLARATIONS.values())
    add = add_command(analyze, "FILE", about, *groups).add_argument
    add("file", metavar="FILE", type=Path, help=_FILE)
    files = "report.html, clusters.csv, summary.json and model.covey"
    add("--out", metavar="DIR", type=Path, help=f"The folder for {files}. Default: NAME-clusters.")
    add("--json", action="store_true", help="Print summary.json instead of the summary.")

    about = "Put new rows into the clusters of an earlier analysis."
    add = add_command(assign, "MODEL FILE --out FILE", about, "reading", "engines").add_argument
    add("model", metavar="MODEL", type=Path, help="The model.covey of an analysis.")
    add("file", metavar="FILE", type=Path, help=_FILE)
    written = "The .csv, .xlsx or .parquet file to write; on Dask, a Parquet folder."
    add("--out", metavar="FILE", type=Path, required=True, help=written)
    add("--json", action="store_true", help="Print the sizes and the drift as JSON.")
    earlier = "The labelled rows of an earlier run. Says who moved, who is new and who left."
    add("--previous", metavar="CLUSTERS_FILE", type=Path, help=earlier)

    about = "Print a query that gives the rows of a database table their clusters."
    add = add_command(sql, "MODEL --table NAME", about).add_argument
    add("model", metavar="MODEL", type=Path, help="The model.covey of an analysis.")
    add("--table", metavar="NAME", required=True, help="The table or view, such as crm.customers.")
    add(
        "--dialect",
        metavar="NAME",
        help="sqlite (default), duckdb, postgres or another of SQLGlot's.",
    )
    rolled_up = "For a model of a log: the table has a row for each customer already."
    add("--rolled-up", action="store_true", help=rolled_up)
    return parser


def _add_options(parser: ArgumentParser, group: str) -> None:
    add = parser.add_argument_group(group).add_argument
    for name, declaration in DECLARATIONS.items():
        if declaration.group == group:
            text, kind = declaration.help, declaration.kind
            if kind is SWITCH:
                add(flag(name), action="store_true", help=text)
                continue
            if group == "method":
                text = f"{', '.join(methods_taking(name))}: {text}"
            if (default := getattr(Options, name)) is not None:
                text += f" Default: {default}."
            add(flag(name), metavar=kind.placeholder, type=kind.parse, help=text)


def _default_folder(file: Path) -> Path:
    """Named after the file, or after the folder that a pattern searches."""
    parts = file.absolute().parts
    name = next(part for part in reversed(parts) if file.exists() or not set(part) & set("*?["))
    return Path(f"{Path(name.removesuffix('.gz')).stem}-clusters")


def _load(module: str) -> ModuleType:
    """Import one of Covey's modules, and with it the numeric libraries."""
    # Polars' allocator would keep freed memory for over a second, by which time more is in use.
    os.environ["_RJEM_MALLOC_CONF"] = "dirty_decay_ms:50,muzzy_decay_ms:0"
    # OpenBLAS's idle threads would spin for 0.1 s after each call, on the cores that Covey needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    gc.disable()  # imports make many objects and no garbage, and scans of them are slow
    loaded = import_module(f"covey.{module}")
    gc.freeze()
    gc.set_threshold(50_000)  # the compiler too makes many objects, on a first run
    gc.enable()
    return loaded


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
def _stopping_on_signals() -> Iterator[None]:
    """Ctrl-C and SIGTERM unwind the stack, which removes half-written files and ends helpers.

    Inside the compiler, the interrupt may be dropped by a finaliser, or turn into some other error.
    """
    received: list[int] = []

    def interrupt(number: int, _: Any) -> None:
        if number == signal.SIGINT or not received:  # `timeout` sends its SIGTERM twice
            received.append(number)
            raise KeyboardInterrupt

    def dropped(error: Any) -> None:
        if error.exc_type is KeyboardInterrupt:
            Timer(0.05, interrupt_main).start()
        elif not received:
            sys.__unraisablehook__(error)

    signal.signal(signal.SIGINT, interrupt)
    on_terminate = signal.signal(signal.SIGTERM, interrupt)
    sys.unraisablehook = dropped
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        if received:
            sys.exit(128 + received[0])
