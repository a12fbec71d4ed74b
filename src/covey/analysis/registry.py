"""The methods that an analysis can use. Only `auto` also tells methods apart by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from covey.core.errors import CoveyError

# These become Euclidean distances between transformed rows, so every method can use them.
EUCLIDEAN_METRICS = ("euclidean", "cosine", "correlation")


@dataclass(frozen=True)
class Method:
    """Functions are named as "module:function" in `fitters`, and are imported when first called.

    The Fit that they return holds the rule that assigns new rows, and any values that the method
    adds to each row.
    """

    name: str
    title: str  # as a reader sees it
    fitter: str  # takes a Job, and returns a Fit
    options: tuple[str, ...]  # its own, beyond the ones that every method takes
    # Takes a Job and an earlier rule, and returns a Fit that started from that rule.
    refitter: str | None = None
    charts: tuple[str, ...] = ()  # beyond those that every method gets
    is_centred: bool = True  # False if a cluster's mean may lie far from its rows, as a ring's does
    takes_any_metric: bool = False
    sample_rows: int = 50_000  # how many rows of a table in partitions it looks at
    noise_remedy: str | None = None  # what to try if most rows are noise
    dominance_remedy: str | None = None  # what to try if one cluster holds nearly every row

    def fit(self, job: Any) -> Any:
        return resolve_name(f"covey.analysis.fitters.{self.fitter}")(job)

    def refit(self, job: Any, rule: Any) -> Any:
        """None if the method cannot start from an earlier fit."""
        return self.refitter and resolve_name(f"covey.analysis.fitters.{self.refitter}")(job, rule)


# Under "auto", the first method that takes all the options given is used.
_ENTRIES = (
    Method("auto", "the automatic choice", "automatic:choose_any", ("k",)),
    Method(
        "kmeans",
        "k-means",
        "centres:fit_kmeans",
        ("k", "init", "center", "min_share", "max_share"),
        refitter="centres:refit_kmeans",
        charts=("elbow",),
    ),
    Method(
        "fuzzy",
        "fuzzy c-means",
        "centres:fit_fuzzy",
        ("k", "init", "fuzzifier"),
        refitter="centres:refit_fuzzy",
        charts=("memberships", "elbow"),
    ),
    Method(
        "hierarchical",
        "hierarchical",
        "hierarchical:fit_hierarchical",
        ("k", "linkage", "height"),
        charts=("dendrogram",),
        takes_any_metric=True,
        sample_rows=30_000,
        dominance_remedy="a lower cut, another --linkage",
    ),
    Method(
        "hdbscan",
        "HDBSCAN",
        "density:fit_hdbscan",
        ("min_samples", "min_cluster_size"),
        is_centred=False,
        takes_any_metric=True,
        sample_rows=30_000,
        noise_remedy="a smaller --min-samples",
    ),
    Method(
        "dbscan",
        "DBSCAN",
        "density:fit_dbscan",
        ("eps", "min_samples"),
        charts=("k_distance",),
        is_centred=False,
        takes_any_metric=True,
        noise_remedy="a larger --eps",
        dominance_remedy="a smaller --eps",
    ),
    Method(
        "mixture",
        "Gaussian mixture",
        "automatic:choose_named",
        ("k",),
        refitter="automatic:refit_named",
    ),
    Method(
        "latent",
        "latent classes",
        "automatic:choose_named",
        ("k",),
        refitter="automatic:refit_named",
    ),
    Method("spectral", "spectral clustering", "automatic:choose_named", ("k",), is_centred=False),
    Method("density", "dense regions", "automatic:choose_named", ("k",), is_centred=False),
    Method("graph", "neighbour graph", "automatic:choose_by_graph", ("k",)),
)
METHODS = {entry.name: entry for entry in _ENTRIES}


def methods_taking(option: str) -> list[str]:
    """Empty for an option that every method takes."""
    return [entry.name for entry in _ENTRIES if option in entry.options and entry.name != "auto"]


def find_method(name: str, given: Mapping[str, Any], flag: Callable[[str], str]) -> Method:
    """The named method or, for "auto", the first that takes all the `given` options."""
    needs = {flag(option): takers for option in given if (takers := methods_taking(option))}
    if "k" in given:
        needs[flag("k")].append("auto")
    if (metric := given.get("metric", "euclidean")) not in EUCLIDEAN_METRICS:
        needs[f"--metric {metric}"] = [entry.name for entry in _ENTRIES if entry.takes_any_metric]
    for entry in _ENTRIES if name == "auto" else [METHODS[name]]:
        if all(entry.name in takers for takers in needs.values()):
            return entry
    if name == "auto":
        uses = "; ".join(f"{option} is for {' or '.join(needs[option])}" for option in needs)
        raise CoveyError(f"No one method takes all of these options: {uses}.")
    option = next(option for option in needs if name not in needs[option])
    raise CoveyError(
        f"{option} does not apply to --method {name}, only to {' or '.join(needs[option])}. "
        "Leave it out, or change the method."
    )
