"""Turns the chosen clusters into a finished Result: all that the summary and the report show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.analysis.assessment import elbow_curves, hopkins_statistic
from covey.analysis.fit import Fit
from covey.analysis.job import Job
from covey.analysis.options import Options, repeat_command
from covey.analysis.profiles.columns import DescribedRows, zero_weight_columns
from covey.analysis.profiles.description import Description
from covey.analysis.profiles.levels import groups_of, sizes_of, summarise_levels
from covey.analysis.profiles.scatter import sample_rows, scatter_of, silhouette_bands
from covey.analysis.profiles.table import with_totals
from covey.analysis.registry import METHODS
from covey.analysis.result import (
    DataSummary,
    Movement,
    Profile,
    ProfileTable,
    Result,
    RowScores,
    Scatter,
)
from covey.core.arrays import Floats, Ints
from covey.core.threads import in_background
from covey.core.words import count, percent, short
from covey.model.rules import NearestCentre, NearestRow
from covey.prepare import Prepared
from covey.prepare.advice import size_advice

_TINY_SHARE = 0.05
_LAST_MERGES = 200  # as many as a dendrogram draws
_TEXT_LENGTH = 240


class _RowLocator:
    """Says where clustered rows are in the user's data, and what to call them."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared = prepared
        set_aside = np.flatnonzero(~prepared.kept)
        self._kept_before = set_aside - np.arange(len(set_aside))  # each row that was set aside

    def in_table(self, rows: Ints) -> Ints:
        return rows + self._kept_before.searchsorted(rows, "right")

    def in_source(self, rows: Ints) -> Ints:
        """These differ from the positions in the table if that is a sample."""
        sampling = self._prepared.sampling
        return sampling.positions[self.in_table(rows)] if sampling else self.in_table(rows)

    def names(self, rows: Ints) -> list[str]:
        """A row with no name has its number in the data, from 1."""
        numbers = [f"Row {position + 1}" for position in self.in_source(rows).tolist()]
        if (names := self._prepared.row_names(self.in_table(rows))) is None:
            return numbers
        return [
            number if name is None else f"#{name}" if str(name).isdigit() else short(name)
            for number, name in zip(numbers, names, strict=True)
        ]


def describe(
    job: Job,
    options: Options,
    fit: Fit,
    scores: RowScores,
    names: Sequence[str] | None,
    warnings: list[str],
    *,
    row_noun: str = "row",
    notes: Sequence[str] = (),
    movements: Sequence[Movement] = (),
) -> Result:
    """`options` are as the user gave them, before --by or --like changed the job's.

    `names` replace the clusters' generated names. `warnings` are those raised so far.
    """
    prepared = job.prepared
    elbows = in_background(lambda: elbow_curves(job, fit))
    advice = filter(None, [size_advice(prepared, fit.labels), _shape_advice(options, fit)])
    rows, groups = DescribedRows.of(job), groups_of(fit, job.weights)
    description = Description(rows, groups, None if names is None else list(names))
    levels = summarise_levels(fit, description, job.weights)
    table = with_totals(description.table, rows, groups)
    typical = description.typical_rows(scores.distances)
    locator = _RowLocator(prepared)

    named = f"The options set the method: {options.entry.title}."
    on_dask = options.engine == "dask" or job.is_sample
    target = "NEW_FILES --engine dask --out assigned.parquet" if on_dask else None
    silhouettes = scores.silhouette
    return Result(
        data=_data_summary(job, fit, row_noun),
        clustering=fit,
        scores=scores,
        levels=levels,
        profiles=_profiles(description, table, fit, scores, typical, locator),
        table=table,
        drivers=description.drivers,
        movements=tuple(movements),
        fitted_centres=_fitted_centres(prepared, rows, fit, scores),
        typical_names=[locator.names(own) for own in typical],
        typical_source_rows=[locator.in_source(own).tolist() for own in typical],
        scatter=_scatter(job, description, fit, scores, typical, locator),
        silhouette_bands=silhouette_bands(silhouettes.values, groups) if silhouettes else [],
        leaf_names=_leaf_names(fit, locator),
        hopkins=hopkins_statistic(job.space.values, options.seed),
        k_choice=elbows(),
        inner_factor=options.inner_factor,
        reasons=fit.reasons if options.method == "auto" else (named, *fit.reasons),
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
    locator: _RowLocator,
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
            typical_rows=tuple(locator.in_table(typical[cluster]).tolist()),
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
    job: Job,
    description: Description,
    fit: Fit,
    scores: RowScores,
    typical: list[Ints],
    locator: _RowLocator,
) -> Scatter:
    shown = sample_rows(fit.labels, scores.outlier)
    most_typical = np.array([own[0] for own in typical], np.int64)
    is_centred = METHODS[fit.method].is_centred
    scatter = scatter_of(
        description, shown, None if is_centred else most_typical, job.compact_points
    )
    names, texts = locator.names(shown), description.rows.texts
    if texts is not None:
        pairs = zip(texts.gather(shown), names, strict=True)
        names = [short(text, _TEXT_LENGTH // 2) if text else name for text, name in pairs]
    return replace(
        scatter,
        row_names=names,
        total=fit.rows,
        inner=scores.inner[shown],
        outlier=scores.outlier[shown],
        memberships=None if fit.memberships is None else fit.memberships[shown],
    )


def _leaf_names(fit: Fit, locator: _RowLocator) -> dict[int, str]:
    if fit.dendrogram is None:
        return {}
    nodes = fit.dendrogram.merges[-_LAST_MERGES:, :2].astype(np.int64).ravel()
    leaves = nodes[nodes < len(fit.labels)]
    return dict(zip(leaves.tolist(), locator.names(leaves), strict=True))


def _data_summary(job: Job, fit: Fit, row_noun: str) -> DataSummary:
    prepared = job.prepared
    set_aside = {reason: len(rows) for reason, rows in prepared.set_aside.items()}
    return DataSummary(
        source=prepared.table.name,
        encoding=prepared.table.encoding,
        row_noun=row_noun,
        rows_used=fit.rows,
        set_aside=prepared.sampling.set_aside if prepared.sampling else set_aside,
        column_count=prepared.table.frame.width,
        columns_used=prepared.columns_used,
        columns_left_out=prepared.columns_left_out,
        downweighted=zero_weight_columns(prepared.preparation),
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


def _shape_advice(options: Options, fit: Fit) -> str | None:
    """What to change when most rows are noise, or when one cluster holds nearly all of them."""
    entry, rows = METHODS[fit.method], fit.rows
    # Whoever gives a radius in kilometres is looking for hot spots, and most places are in none.
    expects_noise = options.geo is not None and options.eps is not None and fit.k > 0
    if entry.noise_remedy and fit.noise > rows / 2 and not expects_noise:
        share = percent(fit.noise / rows)
        return f"{share} of the rows are noise. Try {entry.noise_remedy}, or --method auto."
    if entry.dominance_remedy and fit.k and fit.noise <= rows / 2:
        largest, remedy = fit.sizes.max(), entry.dominance_remedy
        if fit.sizes.sum() - largest < _TINY_SHARE * rows:
            share = percent(largest / rows)
            return f"One segment holds {share} of the rows. Try {remedy}, or --method auto."
    return None
