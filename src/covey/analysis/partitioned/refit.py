"""Fits again, on every row, the methods that the Dask engine can run."""

from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import numpy as np

from covey.analysis.clustering import Clustering
from covey.analysis.named import Job
from covey.analysis.named.density import core_rule
from covey.analysis.options import Options
from covey.analysis.partitioned.prepare import PreparedPartitions
from covey.core.arrays import Floats, Ints
from covey.core.errors import warn
from covey.engines.dask.rows import DaskRows
from covey.engines.dask.source import row_blocks
from covey.engines.rows import Part
from covey.files.partitions.table import Partition
from covey.geometry.neighbours import nearest_neighbours
from covey.methods.dbscan import EpsChoice, choose_eps, knee
from covey.methods.dbscan_cells import dbscan_in_cells
from covey.methods.fuzzy import fuzzy_cmeans
from covey.methods.kmeans import kmeans
from covey.model.rules import NearestCentre
from covey.model.space import Geometry, some_rows
from covey.prepare.preparation import Preparation

# In more columns, nearly every row lies near the border of DBSCAN's cells.
_MOST_CELL_COLUMNS = 5
_MOST_CORE_ROWS = 1_000_000
_CURVE_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Refit:
    clustering: Clustering  # its labels are still those of the fit on the sample
    found: dict[int, Any] | None = None  # DBSCAN: a Delayed of each partition's labels
    held: Any = None  # the same labels, kept on the workers


def open_points(table: PreparedPartitions, columns: int) -> DaskRows:
    """Every row that is clustered, prepared as the workers read it."""
    blocks = table.sample.partitions.map(_points, table.prepared.preparation)
    sized = zip(blocks, table.kept, strict=True)
    return DaskRows(
        da.concatenate([da.from_delayed(b, (n, columns), float) for b, n in sized if n])
    )


def runs_in_cells(options: Options, columns: int) -> bool:
    return options.method == "dbscan" and columns <= _MOST_CELL_COLUMNS


def refit(job: Job, clustering: Clustering, rows: DaskRows, kept: list[int]) -> Refit | None:
    """None for a method that is fitted on the sample alone."""
    options, rule = job.options, clustering.rule
    if runs_in_cells(options, rows.shape[1]):
        return _refit_dbscan(job, clustering, rows, kept)
    has_means = options.center in (None, "mean") and "trim" not in clustering.parameters
    if not isinstance(rule, NearestCentre) or not has_means:
        return None
    k = len(rule.centres)
    init: Any = rule.centres
    if options.method != "auto":  # a fresh start also finds clusters too small for the sample
        k = options.k or (k if job.starts is None else len(job.starts))
        init = job.init
    parameters = dict(clustering.parameters)
    if clustering.method == "fuzzy":
        fit = fuzzy_cmeans(rows, k, m=parameters["fuzzifier"], init=init, seed=options.seed)
        centres, parameters["partition_coefficient"] = fit.centres, fit.partition_coefficient
    else:
        centres = kmeans(rows, k, init=init, seed=options.seed).centres
    labels = rule.labels if options.method == "auto" else np.arange(k)
    rule = NearestCentre(centres, labels)
    return Refit(replace(clustering, parameters=parameters, rule=rule, memberships=None))


def choose_eps_among(rows: DaskRows, sample: Floats, min_samples: int) -> EpsChoice:
    """From some rows' distances to their neighbours among all the rows, not only the sample's."""
    k = max(2, min_samples)
    nearest = np.hstack(rows.gather(_nearest, some_rows(sample, _CURVE_ROWS), k))
    curve = np.sort(np.partition(nearest, k - 1)[:, k - 1])
    if not curve.any():
        return choose_eps(sample, min_samples)
    return EpsChoice(knee(curve), curve, min_samples)


def _refit_dbscan(job: Job, clustering: Clustering, rows: DaskRows, kept: list[int]) -> Refit:
    radius = job.geometry.from_user(clustering.parameters["eps"])
    lazy = dbscan_in_cells(rows, radius, clustering.parameters["min_samples"], "euclidean")
    labels, core = held = rows.hold(*lazy)
    cores = int(core.sum().compute())
    if cores > _MOST_CORE_ROWS:
        warn(
            f"model.covey keeps about {_MOST_CORE_ROWS:,} of the {cores:,} core rows, so it will "
            "call some new rows noise that lie within --eps of a core row."
        )
    drawn = rows.gather(_some_cores, labels, core, _MOST_CORE_ROWS / max(cores, 1))
    points, clusters = map(np.concatenate, zip(*drawn, strict=True))
    blocks = iter(row_blocks(lazy[0]))
    nothing = dask.delayed(np.empty(0, np.int64))
    found = {number: next(blocks) if rows else nothing for number, rows in enumerate(kept)}
    return Refit(replace(clustering, rule=core_rule(points, clusters, radius)), found, held)


def _points(partition: Partition, preparation: Preparation) -> Floats:
    return Geometry(preparation.replay(partition.table).values, preparation.geo).points


def _nearest(part: Part, queries: Floats, k: int) -> Floats:
    return nearest_neighbours(part.values, min(k, len(part.values)), queries).distances


def _some_cores(part: Part, labels: Ints, core: Any, rate: float) -> tuple[Floats, Ints]:
    drawn = core & (np.random.default_rng(part.start).random(len(core)) < rate)
    return part.values[drawn], labels[drawn]
