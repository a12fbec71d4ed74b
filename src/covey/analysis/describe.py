"""Turns the chosen clusters into a finished Result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.analysis.fit import Choice, Fit
from covey.analysis.fitters.centres import K_MAX, LARGEST_K_MAX
from covey.analysis.job import Job
from covey.analysis.options import repeat_command
from covey.analysis.profiles import describe as profile_clusters
from covey.analysis.profiles.moments import moments_of
from covey.analysis.registry import METHODS
from covey.analysis.result import Result
from covey.analysis.scores import RowScores
from covey.core.words import count, percent
from covey.measures.choose_k import KChoice, choose_k
from covey.measures.hopkins import hopkins
from covey.model.rules import NearestRow
from covey.model.space import some_rows
from covey.prepare.advice import size_advice

_LEAST_HOPKINS_ROWS, _MOST_HOPKINS_ROWS = 10, 50_000
_ELBOW_VALUES, _ELBOW_ROWS = 400_000, (500, 20_000)
_TINY_SHARE = 0.05


def describe(
    job: Job, choice: Choice, scores: RowScores, names: Sequence[str] | None, warnings: list[str]
) -> Result:
    """`names` replace the clusters' generated names. `warnings` are those raised so far."""
    prepared, options, values = job.prepared, job.options, job.space.values
    fit = choice.levels[choice.best or 0]
    rows_used = int(fit.sizes.sum()) + fit.noise
    features = moments_of(list(values.T), fit.labels, fit.k)
    profiles = profile_clusters(prepared, fit, scores, features, fit.stability, options.seed)
    profiles = tuple(
        replace(each, size=size, share=size / rows_used, name=names[n] if names else each.name)
        for n, (each, size) in enumerate(zip(profiles, fit.sizes.tolist(), strict=True))
    )
    tendency = None
    if len(values) >= _LEAST_HOPKINS_ROWS:
        sample = some_rows(values, _MOST_HOPKINS_ROWS, options.seed)
        tendency = hopkins(sample, random_state=options.seed).statistic
    advice = filter(None, [size_advice(prepared, fit.labels), _shape_advice(fit)])
    named = (
        [] if options.method == "auto" else [f"The options set the method: {options.entry.title}."]
    )
    on_dask = options.engine == "dask" or job.is_sample
    target = "NEW_FILES --engine dask --out assigned.parquet" if on_dask else None
    return Result(
        prepared=prepared,
        notes=(*_sample_notes(job, fit), *prepared.table.notes, *_model_notes(fit)),
        clustering=fit,
        levels=choice.levels,
        profiles=profiles,
        scores=scores,
        hopkins=tendency,
        k_choice=_elbow_curves(job, fit, rows_used),
        reasons=(*named, *fit.reasons),
        runners_up=choice.runners_up,
        warnings=tuple(
            dict.fromkeys([*prepared.warnings, *warnings, *advice, *prepared.suggestions])
        ),
        repeat_command=repeat_command(prepared.table.path, options),
        assign_command=f"covey assign model.covey {target or 'NEW_FILE --out assigned.csv'}",
    )


def _elbow_curves(job: Job, fit: Fit, rows_used: int) -> KChoice | None:
    """Scaled up to all the rows. Unless they picked k, they are fitted to a sample."""
    curves, rows = fit.k_choice, job.points
    if curves is None:
        if "elbow" not in METHODS[fit.method].charts or fit.k > LARGEST_K_MAX:
            return None
        size = int(np.clip(_ELBOW_VALUES // rows.shape[1], *_ELBOW_ROWS))
        rows = some_rows(rows, size, job.options.seed)
        curves = choose_k(rows, max(K_MAX, fit.k + 2), random_state=job.options.seed)
    return replace(curves, within=curves.within * (rows_used / len(rows)))


def _sample_notes(job: Job, fit: Fit) -> list[str]:
    if (sampling := job.prepared.sampling) is None:
        return []
    fitted = "The clusters were fitted on that sample, and every other row was assigned to them."
    if fit.used_all_rows:
        fitted = "The clusters themselves were fitted on every row."
    return [
        f"A sample of {len(sampling.positions):,} of the {sampling.source.height:,} rows chose "
        "the columns and whatever else the options left open, and gave the verdict, the "
        f"measures, the profiles and the charts. {fitted} Their sizes are exact."
    ]


def _model_notes(fit: Fit) -> list[str]:
    if not isinstance(fit.rule, NearestRow) or not len(fit.rule.rows):
        return []
    return [
        f"model.covey holds {count(len(fit.rule.rows), 'distinct row')} of the data, which this "
        "method needs to assign new rows. Share it only as you would share the data."
    ]


def _shape_advice(fit: Fit) -> str | None:
    """What to change when most rows are noise, or when one cluster holds nearly all of them."""
    entry, rows = METHODS[fit.method], fit.noise + fit.sizes.sum()
    if entry.noise_remedy and fit.noise > rows / 2:
        share = percent(fit.noise / rows)
        return f"{share} of the rows are noise. Try {entry.noise_remedy}, or --method auto."
    if entry.dominance_remedy and fit.k and fit.sizes[1:].sum() < _TINY_SHARE * rows:
        share, remedy = percent(fit.sizes[0] / rows), entry.dominance_remedy
        return f"One cluster holds {share} of the rows. Try {remedy}, or --method auto."
    return None
