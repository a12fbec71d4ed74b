"""The one pipeline: read, prepare, choose and fit, label, describe. `LabelledRows` then writes."""

from dataclasses import replace
from typing import Any

from covey.analysis import by, like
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
from covey.core.arrays import Ints
from covey.core.errors import collect_warnings
from covey.core.memory import release_freed_memory
from covey.files.source import Source, open_source
from covey.geometry.neighbours import brute_force_up_to
from covey.model.drift import Extent, Landmarks, Marginals
from covey.model.entities import Entities
from covey.model.model import Model
from covey.prepare import prepare_source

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
            job, choice = _fit(job, earlier)
        with progress.stage("Labelling the rows"):
            job, choice = _label(job, choice, earlier)
        with progress.stage("Testing the clusters"):
            choice, fit = _assess(job, choice)
            scores = score_rows(job, fit)
        with progress.stage("Describing the clusters"):
            result = _describe(
                replace(job, options=options), choice, scores, warnings, entities, earlier
            )
            model = _model(job, fit, scores, result, entities)
    return result, LabelledRows(source, job.prepared, fit, scores, model, entities)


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


def _fit(job: Job, earlier: Model | None) -> tuple[Job, Choice]:
    """The method's levels, and the job with the column weights that their rules expect."""
    choice = job.options.entry.fit(job) if earlier is None else like.refit(job, earlier)
    if choice.feature_weights is not None:
        job = job.reweighted(choice.feature_weights)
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


def _label(job: Job, choice: Choice, earlier: Model | None) -> tuple[Job, Choice]:
    job, levels = count_clusters(job, choice.levels)

    def order(fit: Fit) -> Ints:
        return like.earlier_order(job, fit, earlier) if earlier else largest_first(fit, job.weights)

    return job, replace(choice, levels=tuple(numbered(job, fit, order(fit)) for fit in levels))


def _assess(job: Job, choice: Choice) -> tuple[Choice, Fit]:
    """The levels with their verdicts and stability, and the best of them."""
    best = best_by_silhouette(job, choice.levels) if choice.best is None else choice.best
    if job.options.names is not None:
        check_name_count(job.options.names, choice.levels[best].k)
    levels = tuple(assess(job, fit) for fit in choice.levels)
    return replace(choice, levels=levels, best=best), levels[best]


def _describe(
    job: Job,
    choice: Choice,
    scores: RowScores,
    warnings: list[str],
    entities: Entities | None,
    earlier: Model | None,
) -> Result:
    names, fit = job.options.names, choice.levels[choice.best or 0]
    movements = like.movements(job, fit, scores.centres, earlier) if earlier else ()
    names = names or (list(earlier.names) if earlier else None)
    if entities is None:
        warnings = warnings + by.key_suggestions(job.prepared.table, job.options)
        return describe(job, choice, scores, names, warnings, movements=movements)
    noun, notes = entities.rollup.entity, [entities.headline]
    result = describe(
        job, choice, scores, names, warnings, row_noun=noun, notes=notes, movements=movements
    )
    return by.with_typical_lines(result, entities)


def _model(
    job: Job, fit: Fit, scores: RowScores, result: Result, entities: Entities | None
) -> Model:
    return Model(
        method=fit.method,
        parameters=fit.parameters,
        names=tuple(profile.name for profile in result.profiles),
        preparation=job.prepared.preparation,
        rule=fit.rule,
        extent=Extent.of(scores.centres, fit.labels, scores.distances / job.space.unit),
        landmarks=Landmarks.of(fit.rule, job.points, fit.labels),
        marginals=Marginals.of(job.space.values),
        rollup=entities.rollup if entities else None,
    )
