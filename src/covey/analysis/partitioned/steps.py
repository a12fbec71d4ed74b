"""The steps of an analysis, run on a sample and brought in line with the whole table."""

from dataclasses import replace
from functools import partial
from typing import Any

import dask

from covey.analysis import steps
from covey.analysis.clustering import Clustering, renumber
from covey.analysis.findings import Findings, Whole
from covey.analysis.named import Fitted, Job, run_named
from covey.analysis.named.centres import warn_of_idle_centres
from covey.analysis.options import Options, flag
from covey.analysis.outcome import Outcome, assess, find_clusters
from covey.analysis.partitioned.census import Census, take_census
from covey.analysis.partitioned.labelling import Labelling
from covey.analysis.partitioned.prepare import PreparedPartitions, prepare_partitions
from covey.analysis.partitioned.refit import (
    Refit,
    choose_eps_among,
    open_points,
    refit,
    runs_in_cells,
)
from covey.analysis.partitioned.sample import draw_sample
from covey.analysis.scores import inner_limits
from covey.core import progress
from covey.core.errors import collect_warnings, warn
from covey.core.words import percent
from covey.files.partitions.opening import open_partitions
from covey.methods.fuzzy import fuzzy_memberships
from covey.model.model import Model
from covey.model.rules import NearestCentre
from covey.prepare.prepare import prepare

_SAMPLE_ROWS = 50_000
_TREE_ROWS = 30_000  # for the methods that build a tree over the rows
_LEAST_COUNT = 5


def analyze_partitions(
    data: Any, options: Options, cautions: list[str]
) -> tuple[Findings, Model, Labelling]:
    """`cautions` is the list in which the caller collects warnings."""
    table = _read_and_prepare(data, options)
    first, refitted = _fit(table, options)
    fit = refitted or Refit(first.clustering)
    with progress.stage("Counting the clusters"):
        census = take_census(table, fit.clustering.rule, fit.found)
        if refitted:
            table = table.joined(census.rows_lacking(table.sample.positions))
    job = steps.open_job(table.prepared, options)
    clustering = _with_final_labels(fit.clustering, census, table, job)
    if isinstance(first, Fitted):
        outcome = assess(job, replace(first, clustering=clustering))
    else:
        stability = None if first.stability is None else first.stability[census.largest_first]
        outcome = replace(first, clustering=clustering, stability=stability)
    measures = steps.measure(job.geometry, clustering, options)
    findings, model = steps.explain(table.prepared, options, outcome, measures, cautions)
    findings = _with_exact_counts(findings, table, census, is_refitted=refitted is not None)
    order, final = census.largest_first, dask.delayed(renumber)
    found = fit.found and {number: final(labels, order) for number, labels in fit.found.items()}
    limits = inner_limits(measures.scores.distances, clustering.labels, options.inner_factor)
    return findings, model, Labelling(table.sample.partitions, model, found, fit.held, limits)


def _read_and_prepare(data: Any, options: Options) -> PreparedPartitions:
    size = _TREE_ROWS if options.method in ("hdbscan", "hierarchical") else _SAMPLE_ROWS
    with progress.stage("Reading the table"):
        partitions = open_partitions(data, options.sheet, options.encoding, options.decimal)
        sample, table = draw_sample(partitions, size)
    with progress.stage("Preparing the columns"):
        judged = prepare(table, options.columns, options.exclude, options.scale, options.geo)
        return prepare_partitions(sample, judged)


def _fit(table: PreparedPartitions, options: Options) -> tuple[Outcome | Fitted, Refit | None]:
    """The method on the sample, which picks what the options leave open; then on all rows."""
    job = steps.open_job(table.prepared, options)
    if table.sample.is_whole:
        return _fit_sample(job), None
    sampled, columns = job.geometry.points.shape
    rows = open_points(table, columns)
    if in_cells := runs_in_cells(options, columns):
        job = replace(job, choose_eps=partial(choose_eps_among, rows))
    elif options.method in ("dbscan", "hdbscan"):
        job = replace(job, options=_thinned(options, sampled / rows.shape[0]))
    with collect_warnings() as of_sample:
        first = _fit_sample(job)
    with progress.stage("Clustering all the rows"):
        refitted = refit(job, first.clustering, rows, table.kept)
    for message in [] if refitted else of_sample:
        warn(message)
    if in_cells and isinstance(first, Fitted):
        first = replace(first, recluster=None)  # the sample alone has other dense regions
    return first, refitted


def _fit_sample(job: Job) -> Outcome | Fitted:
    if job.options.method == "auto":
        return find_clusters(job)
    with progress.stage("Clustering a sample"):
        return run_named(job)


def _thinned(options: Options, share: float) -> Options:
    """Counts of rows that were given for the whole table, as they apply to the sample."""
    counts: dict[str, Any] = {
        name: max(round(given * share), min(given, _LEAST_COUNT))
        for name in ("min_samples", "min_cluster_size")
        if (given := getattr(options, name)) is not None
    }
    if counts or options.eps is not None:
        used = "".join(f" {flag(name)} became {count:,}." for name, count in counts.items())
        warn(
            f"This method is fitted on a sample, which is only {percent(share)} as dense as the "
            f"table, so it finds fewer small clusters and more noise than all rows would.{used}"
        )
    return replace(options, **counts)


def _with_final_labels(
    clustering: Clustering, census: Census, table: PreparedPartitions, job: Job
) -> Clustering:
    """The sample's rows as the workers labelled them, and the clusters numbered by all rows."""
    positions, rule = table.sample.positions[table.prepared.kept], clustering.rule
    rule = replace(rule, labels=renumber(rule.labels, census.largest_first))
    parameters, memberships = dict(clustering.parameters), None
    if "k" in parameters:
        parameters["k"] = len(census.largest_first)
    if clustering.method == "fuzzy" and isinstance(rule, NearestCentre):
        centres = rule.centres[census.largest_first]
        warn_of_idle_centres(len(centres), len(rule.centres))
        memberships = fuzzy_memberships(job.geometry.points, centres, parameters["fuzzifier"])
    labels = renumber(census.labels_at(positions), census.largest_first)
    return replace(
        clustering, parameters=parameters, labels=labels, rule=rule, memberships=memberships
    )


def _with_exact_counts(
    findings: Findings, table: PreparedPartitions, census: Census, *, is_refitted: bool
) -> Findings:
    sample, rows = table.sample, sum(table.kept)
    sizes = census.sizes[census.largest_first].tolist()
    profiles = [
        replace(profile, size=size, share=size / rows)
        for profile, size in zip(findings.profiles, sizes, strict=True)
    ]
    notes = findings.notes
    if not sample.is_whole:
        fitted = (
            "The clusters were fitted on that sample, and every other row was assigned to them."
        )
        if is_refitted:
            fitted = "The clusters themselves were fitted on every row."
        notes = (
            f"A sample of {len(sample.positions):,} of the {sample.partitions.height:,} rows chose "
            "the columns and whatever else the options left open, and gave the verdict, the "
            f"measures, the profiles and the charts. {fitted} Their sizes are exact.",
            *notes,
        )
    return replace(
        findings,
        profiles=tuple(profiles),
        notes=notes,
        assign_command="covey assign model.covey NEW_FILES --engine dask --out assigned.parquet",
        whole=Whole(sample.partitions.height, table.set_aside, census.noise, sample.positions),
    )
