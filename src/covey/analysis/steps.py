"""The steps of an analysis, from a prepared table to its findings."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey import progress
from covey.analysis.auto import RunnerUp, select
from covey.analysis.clustering import Clustering
from covey.analysis.findings import Findings
from covey.analysis.geometry import Geometry, some_rows
from covey.analysis.model import Model, build_model
from covey.analysis.named import Fitted, Job, run_named
from covey.analysis.named.centres import elbow_curves
from covey.analysis.options import Options, repeat_command
from covey.analysis.profiles import describe
from covey.analysis.scores import cluster_centres, score_rows
from covey.analysis.verdict import Verdict, judge
from covey.arrays import Floats
from covey.engines.choose import open_rows
from covey.errors import CoveyError, collect_warnings
from covey.measures.hopkins import hopkins
from covey.measures.stability import MOST_ROWS, stability
from covey.tables.advice import size_advice
from covey.tables.prepare import Prepared, prepare
from covey.tables.read import load_table
from covey.words import count, method_name, percent

_LEAST_HOPKINS_ROWS, _MOST_HOPKINS_ROWS = 10, 50_000
_RESAMPLED_PER_CLUSTER, _RESAMPLED_VALUES = 20, 200_000
_SPECK_SHARE = 0.05
_LUMP_REMEDIES = {"dbscan": "a smaller --eps", "hierarchical": "a lower cut, another --linkage"}


@dataclass(frozen=True, eq=False)
class Outcome:
    """Clusters, numbered largest first, and how far to trust them."""

    clustering: Clustering
    verdict: Verdict
    stability: Floats | None
    reasons: tuple[str, ...]
    runners_up: tuple[RunnerUp, ...] = ()


def read_and_prepare(data: Any, options: Options) -> Prepared:
    with progress.stage("Reading the table"):
        table = load_table(data, options.sheet, options.encoding, options.decimal)
    with progress.stage("Preparing the columns"):
        return prepare(table, options.columns, options.exclude, options.scale, options.geo)


def open_job(prepared: Prepared, options: Options) -> Job:
    rows, geo = len(prepared.values), prepared.preparation.geo
    if rows < 2:
        raise CoveyError(f"{prepared.table.name} has {count(rows, 'row')} to cluster. It takes 2.")
    starts = None
    if options.init is not None:
        centres = prepared.preparation.transform_centres(load_table(options.init))
        starts = Geometry(centres, geo).points
    if (k := options.k if starts is None else len(starts)) and k > rows:
        raise CoveyError(f"k={k} is more than the {rows:,} rows that can be clustered.")
    geometry = Geometry(prepared.values, geo)
    return Job(options, geometry, open_rows(geometry.points, engine=options.engine), starts)


def find_clusters(job: Job) -> Outcome:
    outcome = _select(job) if job.options.method == "auto" else _run_named(job)
    clustering, order = outcome.clustering.largest_first()
    steadiness = None if outcome.stability is None else outcome.stability[order]
    return replace(outcome, clustering=clustering, stability=steadiness)


def explain(
    prepared: Prepared, job: Job, outcome: Outcome, cautions: list[str]
) -> tuple[Findings, Model]:
    """`cautions` are the warnings that finding the clusters gave."""
    options, geometry, clustering = job.options, job.geometry, outcome.clustering
    table, preparation = prepared.table, prepared.preparation
    with progress.stage("Measuring the clusters"):
        centres = cluster_centres(geometry.points, clustering)
        scores = score_rows(geometry, clustering, centres, options)
        tendency = None
        if len(geometry.values) >= _LEAST_HOPKINS_ROWS:
            sample = some_rows(geometry.values, _MOST_HOPKINS_ROWS, options.seed)
            tendency = hopkins(sample, random_state=options.seed).statistic
    with progress.stage("Describing the clusters"):
        profiles = describe(prepared, clustering, scores, outcome.stability, options.seed)
        advice = [size_advice(prepared, clustering.labels), _shape_advice(clustering)]
        model = build_model(prepared, clustering, centres, scores, profiles)
    warnings = [*prepared.warnings, *cautions, *filter(None, advice), *prepared.suggestions]
    findings = Findings(
        source=table.name,
        table=prepared.without_gap_codes(),
        kept=np.flatnonzero(prepared.kept),
        name_column=prepared.label_column,
        columns_used=tuple(prepared.columns_used),
        columns_left_out=prepared.columns_left_out,
        geo=(preparation.columns[0], preparation.columns[1]) if geometry.geo else None,
        points=geometry.points,
        point_columns=("x", "y", "z") if geometry.geo else tuple(preparation.feature_names),
        notes=table.notes,
        decisions=tuple(prepared.decisions),
        clustering=clustering,
        profiles=profiles,
        scores=scores,
        verdict=outcome.verdict,
        hopkins=tendency,
        reasons=outcome.reasons,
        runners_up=outcome.runners_up,
        warnings=tuple(dict.fromkeys(warnings)),
        repeat_command=repeat_command(table.path, options),
        assign_command="covey assign model.covey NEW_FILE --out assigned.csv",
    )
    return findings, model


def _select(job: Job) -> Outcome:
    with progress.stage("Choosing the method and the number of clusters"):
        selection = select(job.geometry.points, job.options.k, job.options.seed)
        clustering, reasons = selection.clustering, [selection.reason]
        if clustering.method == "kmeans" and clustering.k_choice is None:
            clustering = replace(clustering, k_choice=elbow_curves(job, clustering.k))
    if selection.sampled_rows:
        reasons.append(
            f"The choice was made on a sample of {selection.sampled_rows:,} rows, and then every "
            "row was labelled."
        )
    return Outcome(
        clustering, selection.verdict, selection.stability, tuple(reasons), selection.runners_up
    )


def _run_named(job: Job) -> Outcome:
    with progress.stage(f"Clustering ({method_name(job.options.method)})"):
        fitted = run_named(job)
    return assess(job, fitted)


def assess(job: Job, fitted: Fitted) -> Outcome:
    """The verdict on a named method's clusters, and their stability."""
    points, seed, name = job.geometry.points, job.options.seed, method_name(job.options.method)
    labels, steadiness = fitted.clustering.labels, None
    # A resample must be full enough to show every cluster, and for density it must be whole.
    needed = len(points) if fitted.by_density else _RESAMPLED_PER_CLUSTER * fitted.clustering.k
    most = min(max(needed, MOST_ROWS), len(points))
    is_affordable = most <= max(MOST_ROWS, _RESAMPLED_VALUES // points.shape[1])
    with progress.stage("Testing the clusters"), collect_warnings():  # resamples' do not count
        verdict = judge(points, labels, seed)
        if fitted.recluster and fitted.clustering.k and is_affordable:
            steadiness = stability(points, labels, fitted.recluster, seed, most)
    reasons = (f"The options set the method: {name}.", *fitted.reasons)
    return Outcome(fitted.clustering, verdict, steadiness, reasons)


def _shape_advice(clustering: Clustering) -> str | None:
    """What to change when a named method gives mostly noise, or one lump with specks."""
    shares = np.bincount(clustering.labels + 1) / len(clustering.labels)
    noise, sizes = shares[0], shares[1:]
    method = clustering.method
    if noise > 0.5:
        remedy = "a larger --eps" if method == "dbscan" else "a smaller --min-samples"
        return f"{percent(noise)} of the rows are noise. Try {remedy}, or --method auto."
    if method in _LUMP_REMEDIES and sizes[1:].sum() < _SPECK_SHARE:
        remedy = _LUMP_REMEDIES[method]
        return f"One cluster holds {percent(sizes[0])} of the rows. Try {remedy}, or --method auto."
    return None
