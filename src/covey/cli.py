"""The command line. Numeric libraries load only once a command runs, so that help is instant."""

import gc
import io
import logging
import signal
import sys
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Timer
from types import ModuleType
from typing import Annotated, Any

import typer

from covey import __version__, progress
from covey.errors import CoveyError, collect_warnings

app = typer.Typer(
    help="Find the clusters in a table, describe them, and say how far to trust them.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(metavar: str, text: str, *names: str) -> Any:
    # Typer quotes a value that is no number only when the parser is ours.
    parser = {"N": int, "X": float}.get(metavar)
    return typer.Option(*names, metavar=metavar, help=text, show_default=False, parser=parser)


_FILE = "A CSV, TSV, Parquet or sheet file. With --engine dask, also a folder or a quoted pattern."
File = Annotated[Path, typer.Argument(metavar="FILE", help=_FILE)]
Sheet = Annotated[str | None, _option("NAME", "The sheet of a workbook.")]
Encoding = Annotated[str | None, _option("NAME", "The encoding of a text file, such as cp949.")]
Decimal = Annotated[str | None, _option("NAME", "The decimal mark: point or comma.")]
Engine = Annotated[str | None, _option("NAME", "local (default), dask or gpu.")]
Scheduler = Annotated[str | None, _option("ADDRESS", "The Dask scheduler to use.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"covey {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def analyze(
    context: typer.Context,
    file: File,
    out: Annotated[Path | None, _option("DIR", "Where to write. Default: NAME-clusters.")] = None,
    columns: Annotated[str | None, _option("A,B", "Cluster on just these columns.")] = None,
    exclude: Annotated[str | None, _option("A,B", "Do not cluster on these columns.")] = None,
    geo: Annotated[
        str | None, _option("LAT,LON", "Cluster places given in degrees. Distances are in km.")
    ] = None,
    method: Annotated[
        str, _option("NAME", "auto (default), kmeans, fuzzy, dbscan, hdbscan or hierarchical.")
    ] = "auto",
    k: Annotated[int | None, _option("N", "The number of clusters. Default: chosen.", "-k")] = None,
    scale: Annotated[
        str, _option("NAME", "auto (default), standard, minmax, robust, shares or none.")
    ] = "auto",
    seed: Annotated[int, _option("N", "The seed of every random draw. Default: 0.")] = 0,
    json: Annotated[bool, typer.Option("--json", help="Print summary.json instead.")] = False,
    init: Annotated[
        Path | None, _option("FILE", "kmeans, fuzzy: starting centres, in original units.")
    ] = None,
    center: Annotated[str | None, _option("NAME", "kmeans: mean, median or medoid.")] = None,
    inner_factor: Annotated[
        float, _option("X", "Inner rows lie within X mean distances of the centre. Default: 1.2.")
    ] = 1.2,
    eps: Annotated[
        float | None, _option("X", "dbscan: the radius, in scaled units. Default: chosen.")
    ] = None,
    min_samples: Annotated[
        int | None, _option("N", "dbscan, hdbscan: the rows that make a place dense.")
    ] = None,
    min_cluster_size: Annotated[int | None, _option("N", "hdbscan: the smallest cluster.")] = None,
    linkage: Annotated[
        str | None, _option("NAME", "hierarchical: ward, single, complete, average or centroid.")
    ] = None,
    height: Annotated[float | None, _option("X", "hierarchical: where to cut the tree.")] = None,
    fuzzifier: Annotated[float | None, _option("X", "fuzzy: m, above 1. Default: 2.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    engine: Engine = None,
    scheduler: Scheduler = None,
) -> None:
    """Cluster the rows of a table, and write a report.

    Writes report.html, clusters.csv, summary.json and model.covey. An option that belongs to one
    method selects that method.
    """
    own = ("file", "out", "json")
    options = {name: value for name, value in context.params.items() if name not in own}
    folder = out or _default_folder(file)
    with _working():
        api = _load_api()
        api.check_folder(folder, file, init, engine)
        with api.cluster(engine, scheduler, processes=True):
            result = api.analyze(file, **options)
            result.save(folder)
    if json:
        sys.stdout.buffer.write(result.summary_json().encode())
    else:
        print(f"{str(result).rstrip()}\n\nReport: {folder / 'report.html'}")


@app.command()
def assign(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The model.covey of an analysis.")],
    file: File,
    out: Annotated[Path, _option("FILE", "The CSV file to write; on Dask, a Parquet folder.")],
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    engine: Annotated[str | None, _option("NAME", "local (default) or dask.")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Put new rows into the clusters of an earlier analysis."""
    with _working():
        api = _load_api()
        if engine not in (None, "local", "dask"):
            raise CoveyError(f"covey assign takes --engine local or dask, not {engine!r}.")
        write = api.assign_partitions if engine == "dask" else api.assign_file
        with api.cluster(engine, scheduler, processes=True):
            summary = write(model, file, out, sheet=sheet, encoding=encoding, decimal=decimal)
    print(f"{summary}\n\nWrote {out}")


def _default_folder(file: Path) -> Path:
    """Named after the file, or after the folder that a pattern searches."""
    parts = file.absolute().parts
    name = next(part for part in reversed(parts) if file.exists() or not set(part) & set("*?["))
    return Path(f"{Path(name.removesuffix('.gz')).stem}-clusters")


def _load_api() -> ModuleType:
    """Imports make many objects and no garbage. Scanning them is a sixth of a short run."""
    gc.disable()
    from covey import api

    gc.freeze()
    gc.enable()
    return api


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


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack the table's script
    logging.disable()  # Dask logs a traceback beside each error that it raises
    try:
        with _stopping_on_ctrl_c():
            app()
    except CoveyError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer rows or columns, or --engine dask.")
