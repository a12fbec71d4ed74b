"""The one pipeline: read, prepare, choose and fit, label, describe. `LabelledRows` then writes."""

from dataclasses import replace
from typing import Any

from covey.analysis.assessment import assess, best_by_silhouette
from covey.analysis.describe import describe
from covey.analysis.fit import Choice, Fit
from covey.analysis.job import Job
from covey.analysis.labelled_rows import LabelledRows
from covey.analysis.labelling import count_clusters, largest_first, numbered
from covey.analysis.options import Options, check_name_count
from covey.analysis.registry import METHODS
from covey.analysis.result import Result
from covey.analysis.scores import RowScores, score_rows
from covey.core import progress
from covey.core.errors import collect_warnings
from covey.core.memory import release_freed_memory
from covey.files.source import open_source
from covey.model.drift import Extent, Landmarks, Marginals
from covey.model.model import Model
from covey.prepare import prepare_source


def run(data: Any, options: Options) -> tuple[Result, LabelledRows]:
    with collect_warnings() as warnings:
        with progress.stage("Reading the table"):
            source = open_source(data, options.engine, **options.given("reading"))
        with progress.stage("Preparing the columns"):
            rows, columns = options.entry.sample_rows, options.given("columns")
            job = Job.open(prepare_source(source, rows, **columns), options)
        with progress.stage(f"Clustering ({options.entry.title})"):
            job, choice = _fit(job)
        with progress.stage("Labelling the rows"):
            job, levels = count_clusters(job, choice.levels)
            levels = tuple(numbered(job, fit, largest_first(fit, job.weights)) for fit in levels)
        with progress.stage("Testing the clusters"):
            levels = tuple(assess(job, fit) for fit in levels)
            best = best_by_silhouette(job, levels) if choice.best is None else choice.best
            choice, fit = replace(choice, levels=levels, best=best), levels[best]
            if options.names is not None:
                check_name_count(options.names, fit.k)
            scores = score_rows(job, fit)
        with progress.stage("Describing the clusters"):
            result = describe(job, choice, scores, options.names, warnings)
            model = _model(job, fit, scores, tuple(profile.name for profile in result.profiles))
    return result, LabelledRows(source, job.prepared, fit, scores, model)


def _fit(job: Job) -> tuple[Job, Choice]:
    """The method's levels, and the job with the column weights that their rules expect."""
    choice = job.options.entry.fit(job)
    if choice.feature_weights is not None:
        job = replace(job, prepared=job.prepared.reweighted(choice.feature_weights))
    if job.is_sample or job.weights is not None:
        choice = replace(choice, levels=tuple(_on_all_rows(job, fit) for fit in choice.levels))
    release_freed_memory()
    return job, choice


def _on_all_rows(job: Job, fit: Fit) -> Fit:
    """A method that was chosen on a sample goes on from there, if it can take every row."""
    if fit.method == job.options.method or fit.rule.cluster_centres() is None:
        return fit
    refitted = METHODS[fit.method].refit(job, fit.rule)
    if refitted is None:
        return fit
    return replace(fit, labels=refitted.labels, rule=refitted.rule, used_all_rows=True)


def _model(job: Job, fit: Fit, scores: RowScores, names: tuple[str, ...]) -> Model:
    return Model(
        method=fit.method,
        parameters=fit.parameters,
        names=names,
        preparation=job.prepared.preparation,
        rule=fit.rule,
        extent=Extent.of(scores.centres, fit.labels, scores.distances / job.space.unit),
        landmarks=Landmarks.of(fit.rule, job.points.shape[1]),
        marginals=Marginals.of(job.space.values),
    )
