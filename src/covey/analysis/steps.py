"""The steps of an analysis, from a table to its findings and its model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np

from covey.analysis.clustering import Clustering
from covey.analysis.elbow import Elbow
from covey.analysis.findings import Findings, RowScores
from covey.analysis.named import Job
from covey.analysis.options import Options, is_path, repeat_command
from covey.analysis.outcome import Outcome, find_clusters
from covey.analysis.profiles import describe
from covey.analysis.profiles.moments import Moments, moments_of
from covey.analysis.scores import cluster_centres, score_rows
from covey.core import progress
from covey.core.errors import CoveyError
from covey.core.memory import release_freed_memory
from covey.core.words import count, percent
from covey.files.delimited import file_stamp
from covey.files.read import load_table
from covey.measures.hopkins import hopkins
from covey.model.drift import Extent, Landmarks, Marginals
from covey.model.model import Model
from covey.model.space import Geometry, some_rows
from covey.prepare.advice import size_advice
from covey.prepare.prepare import Prepared, prepare

_LARGE_MATRIX_BYTES = 100e6
_LEAST_HOPKINS_ROWS, _MOST_HOPKINS_ROWS = 10, 50_000
_SPECK_SHARE = 0.05
_LUMP_REMEDIES = {"dbscan": "a smaller --eps", "hierarchical": "a lower cut, another --linkage"}


@dataclass(frozen=True, eq=False)
class Measures:
    """All that the later steps need of the prepared matrix."""

    scores: RowScores
    features: list[Moments]
    hopkins: float | None
    elbow: Elbow | None
    extent: Extent
    landmarks: Landmarks
    marginals: Marginals


def analyze_table(data: Any, options: Options, cautions: list[str]) -> tuple[Findings, Model]:
    """`cautions` is the list in which the caller collects warnings.

    Each large thing is let go once it has served. A large file is even read twice, so that its
    table is not held beside the matrix and the method's own arrays.
    """
    stamp = file_stamp(Path(data).expanduser()) if is_path(data) else None
    prepared = read_and_prepare(data, options)
    job, path = open_job(prepared, options), prepared.table.path
    is_large = job.geometry.values.nbytes > _LARGE_MATRIX_BYTES
    release = release_freed_memory if is_large else lambda: None
    # A workbook, which is a ZIP archive, is too slow to read again.
    reads_twice = is_large and path is not None and not is_zipfile(path)
    if reads_twice:
        del prepared
    outcome = find_clusters(job)
    release()
    measures = measure(job.geometry, outcome.clustering, options)
    del job
    release()
    if reads_twice:
        prepared = read_and_prepare(path, options)
        if path and file_stamp(path) != stamp:
            raise CoveyError(f"{path.name} changed during the analysis. Run it again.")
    explained = explain(prepared, options, outcome, measures, cautions)
    release()
    return explained


def read_and_prepare(data: Any, options: Options) -> Prepared:
    with progress.stage("Reading the table"):
        table = load_table(data, options.sheet, options.encoding, options.decimal)
    with progress.stage("Preparing the columns"):
        return prepare(table, options.columns, options.exclude, options.scale, options.geo)


def open_job(prepared: Prepared, options: Options) -> Job:
    rows, geo = prepared.originals.height, prepared.preparation.geo
    if rows < 2:
        raise CoveyError(f"{prepared.table.name} has {count(rows, 'row')} to cluster. It takes 2.")
    starts = None
    if options.init is not None:
        centres = prepared.preparation.transform_centres(load_table(options.init))
        starts = Geometry(centres, geo).points
    if (k := options.k if starts is None else len(starts)) and k > rows:
        raise CoveyError(f"k={k} is more than the {rows:,} rows that can be clustered.")
    job = Job(options, Geometry(prepared.values, geo), starts)
    job.open_rows()  # refuses at once the values, or an engine, that no method could use
    return job


def measure(geometry: Geometry, clustering: Clustering, options: Options) -> Measures:
    values, points, labels = geometry.values, geometry.points, clustering.labels
    with progress.stage("Measuring the clusters"):
        features = moments_of(list(values.T), labels, clustering.k)
        centres = cluster_centres(points, clustering)
        scores = score_rows(geometry, clustering, centres, options)
        tendency = None
        if len(values) >= _LEAST_HOPKINS_ROWS:
            sample = some_rows(values, _MOST_HOPKINS_ROWS, options.seed)
            tendency = hopkins(sample, random_state=options.seed).statistic
        extent = Extent.of(centres, labels, scores.distances / geometry.unit)
        landmarks = Landmarks.of(points, clustering)
        elbow = Elbow.of(points, clustering, options.seed)
    return Measures(scores, features, tendency, elbow, extent, landmarks, Marginals.of(values))


def explain(
    prepared: Prepared, options: Options, outcome: Outcome, measures: Measures, cautions: list[str]
) -> tuple[Findings, Model]:
    clustering, scores = outcome.clustering, measures.scores
    with progress.stage("Describing the clusters"):
        features, stability = measures.features, outcome.stability
        profiles = describe(prepared, clustering, scores, features, stability, options.seed)
        advice = [size_advice(prepared, clustering.labels), _shape_advice(clustering)]
    warnings = [*prepared.warnings, *cautions, *filter(None, advice), *prepared.suggestions]
    findings = Findings(
        prepared=prepared,
        notes=prepared.table.notes,
        clustering=clustering,
        centres=measures.extent.centres,
        profiles=profiles,
        scores=scores,
        verdict=outcome.verdict,
        hopkins=measures.hopkins,
        elbow=measures.elbow,
        reasons=outcome.reasons,
        runners_up=outcome.runners_up,
        warnings=tuple(dict.fromkeys(warnings)),
        repeat_command=repeat_command(prepared.table.path, options),
        assign_command="covey assign model.covey NEW_FILE --out assigned.csv",
    )
    model = Model(
        method=clustering.method,
        parameters=clustering.parameters,
        names=tuple(profile.name for profile in profiles),
        preparation=prepared.preparation,
        rule=clustering.rule,
        extent=measures.extent,
        landmarks=measures.landmarks,
        marginals=measures.marginals,
    )
    return findings, model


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
