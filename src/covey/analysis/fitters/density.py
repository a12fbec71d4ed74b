"""DBSCAN and HDBSCAN."""

from dataclasses import replace
from typing import Any

import numpy as np

from covey.analysis.fit import Fit, PartitionLabels
from covey.analysis.job import Job
from covey.analysis.options import flag
from covey.core.arrays import LARGEST_VALUE, Floats, Ints
from covey.core.errors import CoveyError, warn
from covey.core.words import percent
from covey.engines.choose import choose_device
from covey.engines.rows import Part, Rows
from covey.geometry.metrics import check_metric
from covey.geometry.neighbours import nearest_neighbours
from covey.methods.dbscan import EpsChoice, choose_eps, core_reach, dbscan, knee
from covey.methods.hdbscan import hdbscan
from covey.model.rules import NearestRow
from covey.model.space import some_rows

_MIN_SAMPLES = 5
_MOST_MIN_SAMPLES = 100  # as a default: more neighbours cost time and change little
_MOST_DBSCAN_MIN_SAMPLES = 40  # reached within the size of Dask's sample, so both engines agree
_LEAST_CLUSTER_SHARE = 0.02
_MOST_CELL_COLUMNS = 5  # in more columns, nearly every row lies near the border of a cell
_MOST_CORE_ROWS = 1_000_000
_CURVE_ROWS = 2000


def fit_dbscan(job: Job) -> Fit:
    is_euclidean = job.space.point_metric == "euclidean"
    in_cells = job.is_sample and is_euclidean and job.points.shape[1] <= _MOST_CELL_COLUMNS
    all_rows = job.open_all_rows() if in_cells else None
    job = job if in_cells else _with_counts_for_sample(job)
    min_samples = _checked_count(job, "min_samples") or _default_min_samples(job)
    curve = _k_distance_curve(job, all_rows, min_samples)
    eps, reasons = job.options.eps, []
    if eps is None:
        # Rounded up to three digits, so that giving the printed value as --eps repeats the run.
        eps = float(f"{float(job.space.to_user(curve.eps)) * 1.005:.3g}")
        reasons.append(
            f"eps = {eps:g}{' km' * job.space.is_globe} was picked at the bend of the k-distance "
            f"curve for {min_samples} rows. --eps sets another."
        )
    radius = job.space.from_user(eps)
    if all_rows is None:
        fit = _dbscan_on_points(job, radius, min_samples)
    else:
        fit = _dbscan_on_dask(job, all_rows, radius, min_samples)
    parameters = {"eps": eps, "min_samples": min_samples}
    distances = job.space.to_user(curve.curve)
    return replace(fit, parameters=parameters, reasons=tuple(reasons), k_distances=distances)


def fit_hdbscan(job: Job) -> Fit:
    job = _with_counts_for_sample(job)
    space, rows = job.space, len(job.points)
    size, reasons = _checked_count(job, "min_cluster_size"), []
    min_samples = _checked_count(job, "min_samples") or min(
        size or _MIN_SAMPLES, _MOST_MIN_SAMPLES, rows
    )
    if size is None:
        size = max(min(_MIN_SAMPLES, rows), round(_LEAST_CLUSTER_SHARE * rows))
        reasons.append(
            f"A cluster must hold {size:,} rows, since the default is {_LEAST_CLUSTER_SHARE:.0%} "
            f"of them and at least {_MIN_SAMPLES}. --min-cluster-size sets another."
        )
    device = choose_device(job.points, job.engine)
    found = hdbscan(space.values, size, min_samples, check_metric(space.metric), device=device)
    lengths, places = np.unique(np.minimum(found.reach, LARGEST_VALUE), return_inverse=True)
    reaches = np.array([space.from_user(length * space.unit) for length in lengths])[places]

    def recluster(rows: Floats, share: float) -> Ints:
        neighbours = min(_count_in_resample(min_samples, share), len(rows))
        least = max(2, _count_in_resample(size, share))
        return hdbscan(rows, least, neighbours, job.metric).labels

    return Fit(
        "hdbscan",
        {"min_cluster_size": size, "min_samples": min_samples},
        found.labels,
        NearestRow.of_distinct(job.points, found.labels, reaches, space.point_metric),
        tuple(reasons),
        recluster=recluster,
        needs_full_resamples=True,
        row_values={"strength": found.strengths, "outlier_score": found.outlier_scores},
    )


def _default_min_samples(job: Job) -> int:
    """A picked eps shrinks as rows grow, and 5 neighbours would then leave many tiny clusters."""
    rows = len(job.points)
    wanted = round(rows**0.5 / 5) if job.options.eps is None else _MIN_SAMPLES
    return min(int(np.clip(wanted, _MIN_SAMPLES, _MOST_DBSCAN_MIN_SAMPLES)), rows)


def _k_distance_curve(job: Job, all_rows: Rows | None, min_samples: int) -> EpsChoice:
    """With `all_rows`, the neighbours of some of the points are sought among those."""
    if all_rows is not None:
        k = max(2, min_samples)
        nearest = np.hstack(all_rows.gather(_nearest, some_rows(job.points, _CURVE_ROWS), k))
        if (curve := np.sort(np.partition(nearest, k - 1)[:, k - 1])).any():
            return EpsChoice(knee(curve), curve, min_samples)
    return choose_eps(job.points, min_samples, job.metric, choose_device(job.points, job.engine))


def _nearest(part: Part, queries: Floats, k: int) -> Floats:
    return nearest_neighbours(part.values, min(k, len(part.values)), queries).distances


def _dbscan_on_points(job: Job, radius: float, min_samples: int) -> Fit:
    device = choose_device(job.points, job.engine)
    found = dbscan(
        job.points, radius, min_samples, weights=job.weights, metric=job.metric, device=device
    )

    def recluster(rows: Floats, share: float) -> Ints:
        return dbscan(
            rows, radius, _count_in_resample(min_samples, share), metric=job.metric
        ).labels

    rule = _core_rule(job, job.points[found.core], found.labels[found.core], radius)
    return Fit("dbscan", {}, found.labels, rule, recluster=recluster, needs_full_resamples=True)


def _dbscan_on_dask(job: Job, rows: Any, radius: float, min_samples: int) -> Fit:
    """It has no stability, since a resample of the sample would have other dense regions."""
    import dask

    from covey.engines.dask.source import row_blocks
    from covey.methods.dbscan_cells import dbscan_in_cells

    assert job.prepared.sampling is not None
    lazy = dbscan_in_cells(rows, radius, min_samples, "euclidean")
    labels, core = held = rows.hold(*lazy)
    if (cores := int(core.sum().compute())) > _MOST_CORE_ROWS:
        warn(
            f"model.covey keeps about {_MOST_CORE_ROWS:,} of the {cores:,} core rows, so it will "
            "call some new rows noise that lie within --eps of a core row."
        )
    drawn = rows.gather(_some_core_rows, labels, core, _MOST_CORE_ROWS / max(cores, 1))
    core_points, core_labels = map(np.concatenate, zip(*drawn, strict=True))
    rule = _core_rule(job, core_points, core_labels, radius)
    blocks, no_labels = iter(row_blocks(lazy[0])), dask.delayed(np.empty(0, np.int64))
    kept = enumerate(job.prepared.sampling.kept)
    found = PartitionLabels({n: next(blocks) if size else no_labels for n, size in kept}, held)
    labels = rule.assign(job.points)
    return Fit("dbscan", {}, labels, rule, used_all_rows=True, partition_labels=found)


def _some_core_rows(part: Part, labels: Ints, core: Any, rate: float) -> tuple[Floats, Ints]:
    drawn = core & (np.random.default_rng(part.start).random(len(core)) < rate)
    return part.values[drawn], labels[drawn]


def _core_rule(job: Job, core_points: Floats, labels: Ints, radius: float) -> NearestRow:
    reaches = np.full(len(labels), min(core_reach(radius, job.metric), LARGEST_VALUE))
    return NearestRow.of_distinct(core_points, labels, reaches, job.space.point_metric)


def _with_counts_for_sample(job: Job) -> Job:
    """Counts of rows that were given for the whole table, scaled down to its sample."""
    if job.prepared.sampling is None:
        return job
    share = len(job.points) / sum(job.prepared.sampling.kept)
    counts: dict[str, Any] = {
        name: max(round(given * share), min(given, _MIN_SAMPLES))
        for name in ("min_samples", "min_cluster_size")
        if (given := getattr(job.options, name)) is not None
    }
    if counts or job.options.eps is not None:
        used = "".join(f" {flag(name)} became {count:,}." for name, count in counts.items())
        warn(
            f"This method is fitted on a sample, which is only {percent(share)} as dense as the "
            f"table, so it finds fewer small clusters and more noise than all rows would.{used}"
        )
    return replace(job, options=replace(job.options, **counts))


def _checked_count(job: Job, option: str) -> int | None:
    count, rows = getattr(job.options, option), len(job.points)
    if count is not None and count > rows:
        raise CoveyError(f"{flag(option)} is {count}, but there are only {rows:,} rows to cluster.")
    return count


def _count_in_resample(count: int, share: float) -> int:
    """How many of a row and its `count - 1` neighbours to expect in a resample that holds it."""
    return 1 + round((count - 1) * share)
