"""Turns the chosen clusters into a finished Result: all that the summary and the report show."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from covey.analysis.fit import Choice, Fit
from covey.analysis.fitters.centres import K_MAX, LARGEST_K_MAX
from covey.analysis.job import Job
from covey.analysis.options import repeat_command
from covey.analysis.profiles import Description
from covey.analysis.profiles.columns import DescribedRows, unweighted_columns
from covey.analysis.profiles.levels import groups_of, sizes_of, summarise_levels
from covey.analysis.profiles.scatter import sample_rows, scatter_of, silhouette_bands
from covey.analysis.profiles.table import with_totals
from covey.analysis.registry import METHODS
from covey.analysis.result import DataSummary, Movement, Profile, ProfileTable, Result, Scatter
from covey.analysis.scores import RowScores
from covey.core.arrays import Floats, Ints
from covey.core.words import count, percent, short
from covey.measures.choose_k import KChoice, choose_k
from covey.measures.hopkins import hopkins
from covey.model.rules import NearestCentre, NearestRow
from covey.model.space import some_rows
from covey.prepare import Prepared
from covey.prepare.advice import size_advice

RowNamer = Callable[[Ints], list[str]]

_LEAST_HOPKINS_ROWS, _MOST_HOPKINS_ROWS = 10, 50_000
_ELBOW_VALUES, _ELBOW_ROWS = 400_000, (500, 10_000)
_SKETCH_COLUMNS = 200
_TINY_SHARE = 0.05
_LAST_MERGES = 200  # as many as a dendrogram draws
_TEXT_LENGTH = 240


def describe(
    job: Job,
    choice: Choice,
    scores: RowScores,
    names: Sequence[str] | None,
    warnings: list[str],
    *,
    row_noun: str = "row",
    notes: Sequence[str] = (),
    movements: Sequence[Movement] = (),
) -> Result:
    """`names` replace the clusters' generated names. `warnings` are those raised so far."""
    prepared, options = job.prepared, job.options
    fit = choice.levels[choice.best or 0]
    rows, groups = DescribedRows.of(job), groups_of(fit, job.weights)
    description = Description(rows, groups, None if names is None else list(names))
    table = with_totals(description.table, rows, groups)
    typical = description.typical_rows(scores.distances)
    positions = np.flatnonzero(prepared.kept)  # of the clustered rows, in the table
    name_rows = partial(_row_names, prepared, positions)
    data = _data_summary(job, fit, row_noun)

    advice = filter(None, [size_advice(prepared, fit.labels), _shape_advice(job, fit)])
    named = f"The options set the method: {options.entry.title}."
    on_dask = options.engine == "dask" or job.is_sample
    target = "NEW_FILES --engine dask --out assigned.parquet" if on_dask else None
    silhouettes = scores.silhouette
    return Result(
        data=data,
        clustering=fit,
        scores=scores,
        level_summaries=summarise_levels(choice.levels, fit, description, job.weights),
        profiles=_profiles(description, table, fit, scores, typical, positions),
        table=table,
        drivers=description.drivers,
        movements=tuple(movements),
        fitted_centres=_fitted_centres(prepared, rows, fit, scores),
        typical_names=[name_rows(own) for own in typical],
        typical_source_rows=[_in_source(prepared, positions[own]).tolist() for own in typical],
        scatter=_scatter(description, fit, scores, typical, name_rows),
        silhouette_bands=silhouette_bands(silhouettes.values, groups) if silhouettes else [],
        leaf_names=_leaf_names(fit, name_rows),
        k_choice=_elbow_curves(job, fit, data.rows_used),
        hopkins=_hopkins(job.space.values, options.seed),
        inner_factor=options.inner_factor,
        reasons=fit.reasons if options.method == "auto" else (named, *fit.reasons),
        runners_up=choice.runners_up,
        warnings=tuple(
            dict.fromkeys([*prepared.warnings, *warnings, *advice, *prepared.suggestions])
        ),
        key_notes=(*notes, *_sample_notes(job, fit), *_model_notes(fit)),
        reading_notes=prepared.table.notes,
        repeat_command=repeat_command(prepared.table.path, options),
        assign_command=f"covey assign model.covey {target or 'NEW_FILE --out assigned.csv'}",
    )


def _profiles(
    description: Description,
    table: ProfileTable,
    fit: Fit,
    scores: RowScores,
    typical: list[Ints],
    positions: Ints,
) -> tuple[Profile, ...]:
    rows, groups = description.rows, description.groups
    columns = [column.name for column in rows.measurements]
    centres, spreads = description.centres_and_spreads(fit.parameters.get("center"), typical)
    contrasts, rules = description.contrasts, description.rules
    shares = groups.totals[1:] / groups.totals.sum()
    silhouettes = None
    if scores.silhouette:
        silhouettes = np.bincount(groups.bins, scores.silhouette.values)[1:] / groups.counts[1:]

    def by_column(values: Floats) -> dict[str, float]:
        return dict(zip(columns, values.tolist(), strict=True))

    def texts(cluster: int) -> tuple[str, ...]:
        if rows.texts is None:
            return ()
        return tuple(short(t, _TEXT_LENGTH) for t in rows.texts.gather(typical[cluster]) if t)

    return tuple(
        Profile(
            cluster=cluster,
            name=description.names[cluster],
            size=size,
            share=float(shares[cluster]),
            centre=by_column(centres[cluster]),
            spread=by_column(spreads[cluster]),
            contrast=by_column(contrasts[cluster]),
            traits=tuple(candidate.trait for candidate in description.traits[cluster]),
            rule=rules[cluster],
            typical_rows=tuple(positions[typical[cluster]].tolist()),
            stability=None if fit.stability is None else float(fit.stability[cluster]),
            silhouette=None if silhouettes is None else float(silhouettes[cluster]),
            rows=int(fit.sizes[cluster]),
            share_of_total={name: float(each[cluster]) for name, each in table.totals.items()},
            words=tuple(description.words[cluster]),
            typical_texts=texts(cluster),
            extent=description.places[cluster].extent if rows.geo else None,
        )
        for cluster, size in enumerate(sizes_of(groups))
    )


def _scatter(
    description: Description, fit: Fit, scores: RowScores, typical: list[Ints], name_rows: RowNamer
) -> Scatter:
    shown = sample_rows(fit.labels, scores.outlier)
    most_typical = np.array([own[0] for own in typical], np.int64)
    is_centred = METHODS[fit.method].is_centred
    scatter = scatter_of(description, shown, None if is_centred else most_typical)
    names, texts = name_rows(shown), description.rows.texts
    if texts is not None:
        pairs = zip(texts.gather(shown), names, strict=True)
        names = [short(text, _TEXT_LENGTH // 2) if text else name for text, name in pairs]
    return replace(
        scatter,
        row_names=names,
        total=int(fit.sizes.sum()) + fit.noise,
        inner=scores.inner[shown],
        outlier=scores.outlier[shown],
        memberships=None if fit.memberships is None else fit.memberships[shown],
    )


def _row_names(prepared: Prepared, positions: Ints, rows: Ints) -> list[str]:
    """What to call these clustered rows. A row with no name has its number in the data, from 1."""
    places = positions[rows]
    if (names := prepared.row_names(places)) is None:
        return [f"Row {number + 1}" for number in _in_source(prepared, places).tolist()]
    return [
        f"Row {number + 1}" if name is None else f"#{name}" if str(name).isdigit() else short(name)
        for number, name in zip(_in_source(prepared, places).tolist(), names, strict=True)
    ]


def _in_source(prepared: Prepared, places: Ints) -> Ints:
    """Positions in the prepared table, which may be a sample, as positions in the whole data."""
    return prepared.sampling.positions[places] if prepared.sampling else places


def _leaf_names(fit: Fit, name_rows: RowNamer) -> dict[int, str]:
    if fit.dendrogram is None:
        return {}
    nodes = fit.dendrogram.merges[-_LAST_MERGES:, :2].astype(np.int64).ravel()
    leaves = nodes[nodes < len(fit.labels)]
    return dict(zip(leaves.tolist(), name_rows(leaves), strict=True))


def _data_summary(job: Job, fit: Fit, row_noun: str) -> DataSummary:
    prepared = job.prepared
    set_aside = {reason: len(rows) for reason, rows in prepared.set_aside.items()}
    return DataSummary(
        source=prepared.table.name,
        encoding=prepared.table.encoding,
        row_noun=row_noun,
        rows_used=int(fit.sizes.sum()) + fit.noise,
        set_aside=prepared.sampling.set_aside if prepared.sampling else set_aside,
        column_count=prepared.table.frame.width,
        columns_used=prepared.columns_used,
        columns_left_out=prepared.columns_left_out,
        downweighted=unweighted_columns(prepared.preparation),
        row_weight=prepared.preparation.row_weight,
        scale=prepared.preparation.scale,
        geo=prepared.preparation.geo,
        decisions=prepared.decisions,
    )


def _fitted_centres(
    prepared: Prepared, rows: DescribedRows, fit: Fit, scores: RowScores
) -> list[dict[str, float]] | None:
    if not isinstance(fit.rule, NearestCentre) or rows.geo or not rows.feature_names:
        return None
    centres = prepared.preparation.to_original(scores.centres).tolist()
    return [dict(zip(rows.feature_names, centre, strict=True)) for centre in centres]


def _hopkins(values: Floats, seed: int) -> float | None:
    if len(values) < _LEAST_HOPKINS_ROWS:
        return None
    return hopkins(some_rows(values, _MOST_HOPKINS_ROWS, seed), random_state=seed).statistic


def _elbow_curves(job: Job, fit: Fit, rows_used: int) -> KChoice | None:
    """Scaled up to all the rows. Unless they picked k, they are fitted to a sample."""
    curves, rows = fit.k_choice, job.points
    if curves is None:
        if "elbow" not in METHODS[fit.method].charts or fit.k > LARGEST_K_MAX:
            return None
        size = int(np.clip(_ELBOW_VALUES // rows.shape[1], *_ELBOW_ROWS))
        rows = some_rows(rows, size, job.options.seed)
        curves = choose_k(_sketched(rows), max(K_MAX, fit.k + 2), random_state=job.options.seed)
    return replace(curves, within=curves.within * (rows_used / len(rows)))


def _sketched(rows: Floats) -> Floats:
    """Wide rows in fewer columns, at about the same distances: a CountSketch projection."""
    width = rows.shape[1]
    if width <= 2 * _SKETCH_COLUMNS:
        return rows
    signs = np.random.default_rng(0).choice([-1.0, 1.0], width)
    starts = np.arange(_SKETCH_COLUMNS) * width // _SKETCH_COLUMNS
    return np.add.reduceat(rows * signs, starts, axis=1)


def _sample_notes(job: Job, fit: Fit) -> list[str]:
    if (sampling := job.prepared.sampling) is None:
        return []
    fitted = "The segments were fitted on that sample, and every other row was assigned to them."
    if fit.used_all_rows:
        fitted = "The segments themselves were fitted on every row."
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


def _shape_advice(job: Job, fit: Fit) -> str | None:
    """What to change when most rows are noise, or when one cluster holds nearly all of them."""
    entry, rows = METHODS[fit.method], fit.noise + fit.sizes.sum()
    # Whoever gives a radius in kilometres is looking for hot spots, and most places are in none.
    expects_noise = job.options.geo is not None and job.options.eps is not None and fit.k > 0
    if entry.noise_remedy and fit.noise > rows / 2 and not expects_noise:
        share = percent(fit.noise / rows)
        return f"{share} of the rows are noise. Try {entry.noise_remedy}, or --method auto."
    if entry.dominance_remedy and fit.k and fit.noise <= rows / 2:
        largest, remedy = fit.sizes.max(), entry.dominance_remedy
        if fit.sizes.sum() - largest < _TINY_SHARE * rows:
            share = percent(largest / rows)
            return f"One segment holds {share} of the rows. Try {remedy}, or --method auto."
    return None
