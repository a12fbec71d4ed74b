"""Describes each cluster: its centre, what sets it apart, a name, a rule and typical rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from covey.analysis.fit import Fit
from covey.analysis.profiles.moments import Moments, moments, moments_of
from covey.analysis.profiles.names import cluster_names, place_names
from covey.analysis.profiles.thresholds import threshold_rules
from covey.analysis.profiles.traits import Mark, number_marks, other_marks, share_marks
from covey.analysis.result import Profile
from covey.analysis.scores import RowScores
from covey.core.arrays import Floats, Ints
from covey.measures.members import Members
from covey.prepare import Prepared

Columns = Mapping[str, pl.Series]

_TYPICAL_ROWS = 3
_MOST_USED_TRAITS, _MOST_UNUSED_TRAITS = 5, 3
_MOST_RULE_COLUMNS = 16


def describe(
    prepared: Prepared,
    clustering: Fit,
    scores: RowScores,
    features: Sequence[Moments],
    stability: Floats | None,
    seed: int,
) -> tuple[Profile, ...]:
    """`features` are the moments of the prepared columns, as they were clustered."""
    labels, k = clustering.labels, clustering.k
    members = Members.of(labels, k)
    columns = prepared.measurements().to_dict()  # as arrays, they would be a copy of the table
    original = dict(zip(columns, moments_of(list(columns.values()), labels, k), strict=True))
    named = zip(prepared.preparation.feature_names, features, strict=True)
    clustered = {name: each for name, each in named if name in columns}
    typical = [_typical(members[cluster], scores.distances) for cluster in range(k)]
    centres = _centres(columns, original, members, typical, clustering.parameters.get("center"))
    spreads = _by_cluster({name: each.spreads for name, each in original.items()}, k)
    contrasts = _by_cluster({name: each.contrasts for name, each in clustered.items()}, k)
    marks = _marks(prepared, original, clustered, labels, k)
    if prepared.preparation.geo:
        _wrap_longitudes(columns, members, centres, spreads)
        names = place_names(centre.values() for centre in centres)
    else:
        names = cluster_names(marks, centres, contrasts)
    rules = threshold_rules(_rule_columns(prepared, columns, clustered), labels, k, seed)
    silhouettes = scores.silhouette and moments(scores.silhouette.values, labels, k).means.tolist()
    positions = np.flatnonzero(prepared.kept)
    return tuple(
        Profile(
            cluster=cluster,
            name=names[cluster],
            size=size,
            share=size / len(labels),
            centre=centres[cluster],
            spread=spreads[cluster],
            contrast=contrasts[cluster],
            traits=tuple(mark.trait for mark in marks[cluster]),
            rule=rules[cluster],
            typical_rows=tuple(positions[typical[cluster]].tolist()),
            stability=None if stability is None else float(stability[cluster]),
            silhouette=silhouettes[cluster] if silhouettes else None,
        )
        for cluster, size in enumerate(members.sizes.tolist())
    )


def _by_cluster(columns: Mapping[str, Floats], k: int) -> list[dict[str, float]]:
    return [{name: float(values[c]) for name, values in columns.items()} for c in range(k)]


def _typical(rows: Ints, distances: Floats) -> Ints:
    """The rows nearest to the centre, nearest first."""
    own = distances[rows]
    count = min(_TYPICAL_ROWS, len(rows))
    near = np.flatnonzero(own <= np.partition(own, count - 1)[count - 1])
    return rows[near[own[near].argsort(kind="stable")[:count]]]


def _centres(
    columns: Columns,
    original: Mapping[str, Moments],
    members: Members,
    typical: Sequence[Ints],
    center: str | None,
) -> list[dict[str, float]]:
    centres = _by_cluster({name: each.means for name, each in original.items()}, len(typical))
    if center in ("median", "medoid"):
        for cluster, centre in enumerate(centres):
            rows = members[cluster] if center == "median" else typical[cluster][:1]
            for name, column in columns.items():
                if len(values := column.gather(rows).drop_nulls()):
                    centre[name] = float(np.median(values.to_numpy()))
    return centres


def _wrap_longitudes(
    columns: Columns,
    members: Members,
    centres: list[dict[str, float]],
    spreads: list[dict[str, float]],
) -> None:
    """Replace the plain mean and spread of longitude, which fail across the date line."""
    _, name = columns
    longitudes = columns[name].to_numpy()
    for cluster, (centre, spread) in enumerate(zip(centres, spreads, strict=True)):
        turns = np.exp(1j * np.radians(longitudes[members[cluster]]))
        mean = float(np.angle(turns.sum()))
        offsets = np.angle(turns * np.exp(-1j * mean), deg=True)
        centre[name] = float(np.degrees(mean))
        spread[name] = float(np.sqrt(offsets @ offsets / max(len(offsets) - 1, 1)))


def _marks(
    prepared: Prepared,
    original: Mapping[str, Moments],
    clustered: Mapping[str, Moments],
    labels: Ints,
    k: int,
) -> list[list[Mark]]:
    """Each cluster's traits, strongest first."""
    found: list[Mark] = []
    for name, each in clustered.items():
        if prepared.preparation.scale == "shares":
            found += share_marks(name, each)
        elif not prepared.preparation.geo:  # a place's name says where it is
            found += number_marks(name, original[name], each.leads, used=True)
    for column in prepared.described():
        found += other_marks(column, labels, k, used=column.name in prepared.columns_used)
    marks: list[list[Mark]] = [[] for _ in range(k)]
    for mark in sorted(found, key=lambda mark: -mark.trait.strength):
        own, used = marks[mark.cluster], mark.trait.used
        most = _MOST_USED_TRAITS if used else _MOST_UNUSED_TRAITS
        if sum(other.trait.used == used for other in own) < most:
            own.append(mark)
    return marks


def _rule_columns(
    prepared: Prepared, columns: Columns, clustered: Mapping[str, Moments]
) -> Columns:
    """The columns in which some cluster differs most."""
    ranked = sorted(columns, key=lambda name: -np.abs(clustered[name].contrasts).max(initial=0))
    del ranked[_MOST_RULE_COLUMNS:]
    if prepared.preparation.scale != "shares":
        return {name: columns[name] for name in ranked}
    shares = dict(zip(prepared.preparation.feature_names, prepared.values.T, strict=True))
    return {f"{name} share": pl.Series(shares[name]) for name in ranked}
