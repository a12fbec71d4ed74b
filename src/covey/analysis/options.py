"""The options of an analysis, each declared once.

The command's flags and help, the keywords of `covey.analyze`, their checks and the command that
repeats a run all follow from `Options`. `covey --help` loads this module, so it imports no numeric
library.
"""

import csv
import io
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from covey.analysis.registry import EUCLIDEAN_METRICS, METHODS, Method, find_method
from covey.core.errors import CoveyError
from covey.core.forks import refuse_after_fork
from covey.core.parameters import check_choice, check_count, check_number, user_path

MOST_LEVELS = 30
_METRICS = (
    *EUCLIDEAN_METRICS,
    "manhattan",
    "chebyshev",
    "hamming",
    "jaccard",
    "dice",
    "canberra",
    "braycurtis",
)
_METRIC_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


@dataclass(frozen=True)
class ValueKind:
    """A kind of value that options take."""

    placeholder: str  # stands for the value in the help
    check: Callable[[Any, str], Any] = lambda value, _: value  # takes the value and the flag
    parse: Callable[[str], Any] = str  # reads the value from the command line


@dataclass(frozen=True)
class Declaration:
    group: str  # the step of the pipeline that it controls
    kind: ValueKind
    help: str


def _option(group: str, kind: ValueKind, help: str, default: Any = None) -> Any:
    return field(default=default, metadata={"declaration": Declaration(group, kind, help)})


def _count(least: int = 1) -> ValueKind:
    return ValueKind("N", partial(check_count, least=least), int)


def _number_above(least: float = 0) -> ValueKind:
    return ValueKind("X", partial(check_number, least=least, strict=True), float)


def _one_of(*choices: str) -> ValueKind:
    return ValueKind("NAME", partial(check_choice, choices=choices))


def _split(items: Any) -> list[str]:
    """Text is one line of CSV, so an item that holds a comma goes in double quotes."""
    if isinstance(items, str):
        items = next(csv.reader([re.sub(r"[\r\n]+", " ", items)], skipinitialspace=True))
    return [" ".join(str(item).split()) for item in items]


def _check_columns(names: Any, option: str, may_be_empty: bool = False) -> list[str]:
    try:
        if (listed := _split(names)) or may_be_empty:
            return listed
    except (TypeError, csv.Error):
        pass
    raise CoveyError(f"{option} takes the names of columns, not {names!r}.")


def _check_cluster_names(names: Any, option: str) -> list[str]:
    listed = _split(names) if isinstance(names, Iterable) and not isinstance(names, Mapping) else []
    if not listed or not all(listed) or len(set(listed)) < len(listed):
        raise CoveyError(f"{option} takes a different name for each cluster, not {names!r}.")
    return listed


def _check_weights(weights: Any, option: str) -> dict[str, float]:
    try:
        if not isinstance(weights, Mapping):
            weights = dict(item.rsplit("=", 1) for item in _split(weights))
        numbers = {" ".join(str(name).split()): float(value) for name, value in weights.items()}
    except (TypeError, ValueError, csv.Error):
        raise CoveyError(f"{option} takes pairs such as spend=2, not {weights!r}.") from None
    return {
        name: check_number(value, f"The weight of {name!r} in {option}")
        for name, value in numbers.items()
    }


def _check_metric(metric: Any, option: str) -> str:
    return check_choice(_METRIC_ALIASES.get(str(metric), metric), option, _METRICS)


def _check_share(share: Any, option: str) -> float:
    if check_number(share, option) > 1:
        raise CoveyError(f"{option} is a share from 0 to 1, such as 0.1 for 10%, not {share!r}.")
    return float(share)


def counts(text: str) -> list[int]:
    """The counts in "5", "4,5,6" or "3-8". argparse quotes this function's name in its error."""
    found: list[int] = []
    for item in text.split(","):
        first, *last = map(int, re.split(r"(?<=\d)\s*-", item, maxsplit=1))
        if last and last[0] < first:
            raise ValueError(text)
        found += range(first, min(last[0] if last else first, first + MOST_LEVELS) + 1)
    return found


def _check_k(k: Any, option: str) -> list[int]:
    try:
        listed = counts(k) if isinstance(k, str) else list(k) if isinstance(k, Iterable) else [k]
    except (TypeError, ValueError):
        listed = []
    if not listed:
        raise CoveyError(f"{option} takes a count, or counts such as 4,5,6 or 3-8, not {k!r}.")
    if len(listed) > MOST_LEVELS:
        raise CoveyError(f"{option} can compare at most {MOST_LEVELS} counts. Give fewer.")
    return sorted({check_count(count, option) for count in listed})


_COLUMNS = ValueKind("A,B", _check_columns)
_ANY_COLUMNS = ValueKind("A,B", partial(_check_columns, may_be_empty=True))
_COLUMN = ValueKind("COLUMN", lambda name, _: " ".join(str(name).split()))
_NAME = ValueKind("NAME")
SWITCH = ValueKind("", lambda value, _: bool(value))  # a flag with no value
_SHARE = ValueKind("X", _check_share, float)


@dataclass(frozen=True, eq=False)
class Options:
    """None means that an option was not given. The registry says which method takes which."""

    columns: list[str] | None = _option(
        "columns", _COLUMNS, "Cluster on just these columns. A1:O5 is a range, and Mnt* a pattern."
    )
    describe: list[str] | None = _option(
        "columns", _ANY_COLUMNS, "Columns that only describe the clusters, such as an outcome."
    )
    exclude: list[str] | None = _option(
        "columns", _ANY_COLUMNS, "Columns that appear nowhere but in the labelled rows."
    )
    geo: list[str] | None = _option(
        "columns",
        ValueKind("LAT,LON", _check_columns),
        "Cluster places given in degrees. Distances are in km.",
    )
    text: str | None = _option("columns", _COLUMN, "Cluster on the free text in this column.")
    text_model: str | None = _option(
        "columns",
        ValueKind("NAME", lambda name, _: str(name)),
        "A sentence-transformers model, by name or folder, that turns the text into vectors.",
    )
    scale: str = _option(
        "columns", _NAME, "auto, standard, minmax, robust, shares or none.", default="auto"
    )
    metric: str | None = _option(
        "columns",
        ValueKind("NAME", _check_metric),
        f"How rows are compared: {', '.join(_METRICS)}.",
    )
    weights: dict[str, float] | None = _option(
        "columns",
        ValueKind("A=X,B=Y", _check_weights),
        "A column counts as much as that many copies of it.",
    )
    row_weight: str | None = _option("columns", _COLUMN, "Survey or frequency weights.")

    by: str | None = _option(
        "clustering", _COLUMN, "Cluster the customers of a log by this key. none keeps the rows."
    )
    method: str = _option("clustering", _one_of(*METHODS), f"{', '.join(METHODS)}.", default="auto")
    k: list[int] | None = _option(
        "clustering",
        ValueKind("N", _check_k, counts),
        "The number of clusters, or several to compare: 4,5,6 or 3-8. Default: chosen.",
    )
    names: list[str] | None = _option(
        "clustering", ValueKind("A,B", _check_cluster_names), "The clusters' names, in order."
    )
    like: Any = _option(
        "clustering",
        ValueKind("MODEL", parse=Path),
        "Refit an earlier model on these rows, keeping its k, numbers and names.",
    )
    seed: int = _option("clustering", _count(0), "The seed of every random draw.", default=0)
    inner_factor: float = _option(
        "clustering",
        _number_above(),
        "Inner rows lie within X mean distances of their centre.",
        default=1.2,
    )

    init: Any = _option(
        "method", ValueKind("FILE", parse=Path), "starting centres, in original units."
    )
    center: str | None = _option(
        "method", _one_of("mean", "median", "medoid"), "mean, median or medoid."
    )
    min_share: float | None = _option("method", _SHARE, "the least share of rows in a cluster.")
    max_share: float | None = _option("method", _SHARE, "the greatest share of rows in a cluster.")
    fuzzifier: float | None = _option("method", _number_above(1), "m, above 1. Default: 2.")
    eps: float | None = _option(
        "method", _number_above(), "the radius, in scaled units. Default: chosen."
    )
    min_samples: int | None = _option(
        "method", _count(), "the fewest rows in a dense neighbourhood."
    )
    min_cluster_size: int | None = _option("method", _count(2), "the smallest cluster.")
    linkage: str | None = _option(
        "method", _NAME, "ward, single, complete, average, weighted, centroid or median."
    )
    height: float | None = _option(
        "method", ValueKind("X", check_number, float), "where to cut the tree."
    )

    xlsx: bool = _option("writing", SWITCH, "Also write segments.xlsx.", default=False)

    sheet: str | None = _option("reading", _NAME, "The sheet of a workbook.")
    encoding: str | None = _option("reading", _NAME, "The encoding of a text file, such as cp949.")
    decimal: str | None = _option("reading", _NAME, "The decimal mark: point or comma.")

    engine: str | None = _option(
        "engines", _one_of("local", "dask", "gpu"), "local (default), dask or, for analyze, gpu."
    )
    scheduler: str | None = _option("engines", ValueKind("ADDRESS"), "The Dask scheduler to use.")

    @property
    def entry(self) -> Method:
        return METHODS[self.method]

    @property
    def input_files(self) -> list[Path]:
        """Those that options name. Saving the results must not overwrite them."""
        paths = [user_path(given) for given in (self.init, self.like) if is_path(given)]
        return [path / "model.covey" if path.is_dir() else path for path in paths]

    def given(self, group: str | None = None) -> dict[str, Any]:
        """The options that differ from their defaults, in one group or in all."""
        return {
            name: value
            for name, declaration in DECLARATIONS.items()
            if group in (None, declaration.group)
            and (value := getattr(self, name)) is not None
            and (getattr(Options, name) is None or value != getattr(Options, name))
        }


DECLARATIONS: dict[str, Declaration] = {
    each.name: each.metadata["declaration"] for each in fields(Options)
}


def check_options(options: Options) -> Options:
    """Valid options, with lists split and with the method that the other options imply."""
    checked = {
        name: declaration.kind.check(value, flag(name))
        for name, declaration in DECLARATIONS.items()
        if (value := getattr(options, name)) is not None or getattr(Options, name) is not None
    }
    options = replace(options, **checked)
    _check_combinations(options)
    return replace(options, method=find_method(options.method, options.given(), flag).name)


def _check_combinations(options: Options) -> None:
    if options.k is not None and options.height is not None:
        raise CoveyError("-k and --height each say where to cut the tree. Give only one of them.")
    if options.geo is not None and len(options.geo) != 2:
        raise CoveyError(f"--geo takes two columns, latitude and longitude, not {options.geo}.")
    if options.geo is not None and options.center == "median":
        raise CoveyError("--center median has no meaning on a sphere. Use mean or medoid.")
    if options.scheduler is not None and options.engine != "dask":
        raise CoveyError(f"--scheduler {options.scheduler!r} needs --engine dask.")
    if options.names is not None and options.k is not None:
        if len(options.k) > 1:
            raise CoveyError("--names names the clusters of one result, so give -k one count.")
        check_name_count(options.names, options.k[0])


def dask_cluster(
    engine: str | None, scheduler: str | None, *, processes: bool = False
) -> AbstractContextManager[None]:
    """One Dask cluster for all the work inside the block, if that is the engine."""
    if check_options(Options(engine=engine, scheduler=scheduler)).engine != "dask":
        return nullcontext()
    refuse_after_fork("The Dask engine")
    from covey.engines.dask.cluster import connect

    return connect(scheduler, processes=processes)


def check_name_count(names: list[str], k: int) -> None:
    if len(names) != k:
        raise CoveyError(
            f"--names has {len(names)} names, but there are {k} clusters. Give one name for each, "
            f"or ask for -k {len(names)}."
        )


def flag(name: str) -> str:
    return "-k" if name == "k" else f"--{name.replace('_', '-')}"


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def repeat_command(path: Path | str | None, options: Options) -> str:
    """The shell command that repeats a run on files, or else the Python call."""
    given = options.given()
    if len(given.get("k", ())) == 1:
        given["k"] = given["k"][0]
    files = {name: value for name, value in given.items() if DECLARATIONS[name].kind.parse is Path}
    if path is None or not all(map(is_path, files.values())):
        variables = {"init": "centres", "like": "model"}
        keywords = [f"{name}={variables.get(name) or repr(value)}" for name, value in given.items()]
        return f"covey.analyze({', '.join(['data', *keywords])})"
    words = ["covey", "analyze", _shell_path(path)]
    for name, value in given.items():
        if DECLARATIONS[name].kind is SWITCH:
            words.append(flag(name))
            continue
        text = _shell_path(value) if name in files else _shell_value(value)
        # On its own, a value that starts with a dash would be taken for a flag.
        words += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    return shlex.join(words)


def _shell_path(given: Path | str) -> str:
    """A report is passed round, so it names no more of the user's folders than it must."""
    path, here = user_path(given), Path.cwd()
    text = str(path.relative_to(here) if here in path.parents else path)
    return f".{os.sep}{text}" if text.startswith(("-", "~")) else text


def _shell_value(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}={weight}" for name, weight in value.items()]
    if not isinstance(value, list):
        return str(value)
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(value)
    return line.getvalue()
