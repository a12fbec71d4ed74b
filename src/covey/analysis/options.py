"""The options of an analysis: checked once, and spelled back as the command that repeats it."""

import csv
import io
import os
import shlex
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from covey.core.errors import CoveyError
from covey.core.parameters import check_choice, check_count, check_number

METHODS = ("auto", "kmeans", "fuzzy", "dbscan", "hdbscan", "hierarchical")

# The methods that each option can steer. Under "auto", the first that suits them all is used.
_STEERS = {
    "k": ("auto", "kmeans", "fuzzy", "hierarchical"),
    "init": ("kmeans", "fuzzy"),
    "center": ("kmeans",),
    "fuzzifier": ("fuzzy",),
    "eps": ("dbscan",),
    "min_samples": ("hdbscan", "dbscan"),
    "min_cluster_size": ("hdbscan",),
    "linkage": ("hierarchical",),
    "height": ("hierarchical",),
}


@dataclass(frozen=True, eq=False)
class Options:
    """None means that the option was not given."""

    columns: Any = None
    exclude: Any = None
    geo: Any = None
    method: str = "auto"
    k: int | None = None
    scale: str = "auto"
    seed: int = 0
    init: Any = None
    center: str | None = None
    inner_factor: float = 1.2
    eps: float | None = None
    min_samples: int | None = None
    min_cluster_size: int | None = None
    linkage: str | None = None
    height: float | None = None
    fuzzifier: float | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    engine: str | None = None
    scheduler: str | None = None

    @property
    def init_file(self) -> Path | None:
        return Path(self.init) if is_path(self.init) else None


def check_options(options: Options) -> Options:
    """Sound options, with lists of names split and the method that the others imply."""
    checked = {
        name: check(value, flag(name))
        for name, check in _CHECKS.items()
        if (value := getattr(options, name)) is not None or getattr(Options, name) is not None
    }
    options = replace(options, **checked)
    if options.k is not None and options.height is not None:
        raise CoveyError("-k and --height each say where to cut the tree. Give only one of them.")
    if options.geo is not None and len(options.geo) != 2:
        raise CoveyError(f"--geo takes two columns, latitude and longitude, not {options.geo}.")
    if options.geo is not None and options.center == "median":
        raise CoveyError("--center median has no meaning on a sphere. Use mean or medoid.")
    if options.scheduler is not None and options.engine != "dask":
        raise CoveyError(f"--scheduler {options.scheduler!r} needs --engine dask.")
    return replace(options, method=_implied_method(options))


def flag(name: str) -> str:
    return "-k" if name == "k" else f"--{name.replace('_', '-')}"


def repeat_command(data: Any, options: Options) -> str:
    """The shell command that repeats a run on files, or else the Python call."""
    given = {
        field.name: value
        for field in fields(options)
        if (value := getattr(options, field.name)) is not None
        and (field.default is None or value != field.default)
    }
    if is_path(data) and (options.init is None or is_path(options.init)):
        # A report is passed round, so it names no more of the user's folders than it must.
        path, here = Path(data), Path.cwd()
        words = ["covey", "analyze", str(path.relative_to(here) if here in path.parents else path)]
        for name, value in given.items():
            words += [flag(name), _join_names(value) if isinstance(value, list) else str(value)]
        return shlex.join(words)
    arguments = [
        "init=centres" if name == "init" else f"{name}={value!r}" for name, value in given.items()
    ]
    return f"covey.analyze({', '.join(['data', *arguments])})"


def _implied_method(options: Options) -> str:
    given = [name for name in _STEERS if getattr(options, name) is not None]
    if options.method != "auto":
        for name in given:
            if options.method not in _STEERS[name]:
                raise CoveyError(
                    f"{flag(name)} does not apply to --method {options.method}, only to "
                    f"{_methods_of(name)}. Leave it out, or change the method."
                )
        return options.method
    for method in _STEERS[given[0]] if given else ["auto"]:
        if all(method in _STEERS[name] for name in given):
            return method
    uses = "; ".join(f"{flag(name)} is for {_methods_of(name)}" for name in given)
    raise CoveyError(f"No one method takes all of these options: {uses}.")


def _methods_of(name: str) -> str:
    return " or ".join(method for method in _STEERS[name] if method != "auto")


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _split_names(names: Any, option: str) -> list[str]:
    """Text is one CSV line, so a name that holds a comma goes in double quotes."""
    try:
        if isinstance(names, str):
            names = next(csv.reader([names], skipinitialspace=True))
        listed = [str(name) for name in names]
    except (TypeError, csv.Error):
        listed = None
    if listed is None or (not listed and option != "--exclude"):
        raise CoveyError(f"{option} takes the names of columns, not {names!r}.")
    return listed


def _join_names(names: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()


_CHECKS: dict[str, Any] = {
    "columns": _split_names,
    "exclude": _split_names,
    "geo": _split_names,
    "method": lambda value, name: check_choice(value, name, METHODS),
    "k": check_count,
    "seed": lambda value, name: check_count(value, name, least=0),
    "center": lambda value, name: check_choice(value, name, ("mean", "median", "medoid")),
    "inner_factor": lambda value, name: check_number(value, name, strict=True),
    "eps": lambda value, name: check_number(value, name, strict=True),
    "min_samples": check_count,
    "min_cluster_size": lambda value, name: check_count(value, name, least=2),
    "height": check_number,
    "fuzzifier": lambda value, name: check_number(value, name, 1, strict=True),
}
