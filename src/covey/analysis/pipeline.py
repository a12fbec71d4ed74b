"""The one pipeline: read, prepare, choose and fit, label, describe. `LabelledRows` then writes."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from covey.analysis import by, like
from covey.analysis.assessment import assess
from covey.analysis.describe import describe
from covey.analysis.fit import Fit
from covey.analysis.job import Job
from covey.analysis.labelled_rows import LabelledRows
from covey.analysis.labelling import count_clusters, largest_first, numbered
from covey.analysis.options import Options, check_name_count
from covey.analysis.registry import METHODS
from covey.analysis.result import Result, RowScores
from covey.analysis.scores import RowScorer, score_rows
from covey.core import progress
from covey.core.errors import collect_warnings
from covey.core.memory import release_freed_memory
from covey.files.source import Source, open_source
from covey.geometry.neighbours import brute_force_up_to
from covey.model.drift import Extent, Landmarks, Marginals
from covey.model.entities import Entities
from covey.model.model import Model
from covey.prepare import prepare_source
from covey.prepare.rollup import RollUp

_BRUTE_FORCE_ROWS = 3000  # more than the samples that `auto` and the verdict search


@brute_force_up_to(_BRUTE_FORCE_ROWS)
def run(data: Any, options: Options) -> tuple[Result, LabelledRows]:
    earlier = None if options.like is None else like.load_earlier(options)
    with collect_warnings() as warnings:
        with progress.stage("Reading the table"):
            source = open_source(data, options.engine, **options.given("reading"))
            entities = by.find_entities(source, options, earlier)
            source = source if entities is None else entities.as_source()
        with progress.stage("Preparing the columns"):
            job = _prepare(source, options, entities, earlier)
        with progress.stage(f"Clustering ({job.options.entry.title})"):
            job, fit = _fit(job, earlier)
        with progress.stage("Labelling the rows"):
            job, fit = _label(job, fit, earlier)
        with progress.stage("Testing the clusters"):
            fit = _assess(job, fit)
            scores = score_rows(job, fit)
            release_freed_memory()
        with progress.stage("Describing the clusters"):
            result = _describe(job, options, fit, scores, warnings, entities, earlier)
            rollup = entities.rollup if entities else earlier and earlier.rollup
            model = _model(job, result, rollup or None)
            scorer = RowScorer.of(job.space, fit, scores) if job.is_sample else None
    return result, LabelledRows(source, job.prepared, fit, scores, scorer, model, entities)


def _prepare(
    source: Source, options: Options, entities: Entities | None, earlier: Model | None
) -> Job:
    if options.xlsx:
        source.check_fits_sheet()
    fixed: dict[str, Any] = {}
    if entities is not None:
        options = by.options_for(entities, options)
        fixed["default_columns"] = entities.rollup.cluster_columns
    if earlier is not None:
        options = like.options_like(earlier, options, source.without_rows())
        fixed["like"] = earlier.preparation
    columns = options.given("columns") | fixed
    return Job.open(prepare_source(source, options.entry.sample_rows, **columns), options)


def _fit(job: Job, earlier: Model | None) -> tuple[Job, Fit]:
    """The method's fit, and the job with the column weights that its rule expects."""
    fit = job.options.entry.fit(job) if earlier is None else like.refit(job, earlier)
    if fit.feature_weights is not None:
        job = job.reweighted(fit.feature_weights)
    if job.is_sample or job.weights is not None:
        fit = fit.map_levels(partial(_on_all_rows, job))
    release_freed_memory()
    return job, fit


def _on_all_rows(job: Job, fit: Fit) -> Fit:
    """Refit on every row, with its weight, a method that `auto` chose on a sample, if it can be."""
    if fit.method == job.options.method or fit.rule.cluster_centres() is None:
        return fit
    refitted = METHODS[fit.method].refit(job, fit.rule)
    if refitted is None:
        return fit
    return replace(fit, labels=refitted.labels, rule=refitted.rule, used_all_rows=True)


def _label(job: Job, fit: Fit, earlier: Model | None) -> tuple[Job, Fit]:
    job, fit = count_clusters(job, fit)
    if earlier is not None:
        return job, numbered(job, fit, like.earlier_order(job, fit, earlier))
    return job, fit.map_levels(
        lambda level: numbered(job, level, largest_first(level, job.weights))
    )


def _assess(job: Job, fit: Fit) -> Fit:
    """Every level with its verdict and its stability."""
    if job.options.names is not None:
        check_name_count(job.options.names, fit.k)
    fit = fit.map_levels(partial(assess, job))
    # As int64, each further level's labels would take as much memory as a column of the table.
    others = [
        replace(level, labels=level.labels.astype(np.int16)) if level.k < 2**14 else level
        for level in fit.other_levels
    ]
    return replace(fit, other_levels=tuple(others))


def _describe(
    job: Job,
    options: Options,
    fit: Fit,
    scores: RowScores,
    warnings: list[str],
    entities: Entities | None,
    earlier: Model | None,
) -> Result:
    movements = like.movements(job, fit, scores.centres, earlier) if earlier else ()
    names = options.names or (list(earlier.names) if earlier else None)
    if entities is None:
        warnings = warnings + by.key_suggestions(job.prepared.table, options)
        return describe(job, options, fit, scores, names, warnings, movements=movements)
    noun, notes = entities.rollup.entity, [entities.headline]
    result = describe(
        job,
        options,
        fit,
        scores,
        names,
        warnings,
        row_noun=noun,
        notes=notes,
        movements=movements,
    )
    return by.with_typical_lines(result, entities)


def _model(job: Job, result: Result, rollup: RollUp | None) -> Model:
    fit, scores = result.clustering, result.scores
    return Model(
        method=fit.method,
        parameters=fit.parameters,
        names=tuple(profile.name for profile in result.profiles),
        preparation=job.prepared.preparation,
        rule=fit.rule,
        extent=Extent.of(scores.centres, fit.labels, scores.distances / job.space.unit),
        landmarks=Landmarks.of(fit.rule, job.points, fit.labels),
        marginals=Marginals.of(job.space.values),
        rollup=rollup,
    )
