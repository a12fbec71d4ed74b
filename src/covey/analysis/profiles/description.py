"""Describes each cluster: its centre, what sets it apart, a name, a rule and typical rows."""

from dataclasses import dataclass, replace

import numpy as np

from covey.analysis.profiles.columns import DescribedRows, Groups
from covey.analysis.profiles.curves import find_curves
from covey.analysis.profiles.keywords import find_keywords, names_from_keywords
from covey.analysis.profiles.names import names_from_traits
from covey.analysis.profiles.places import Place, locate_clusters, place_names
from covey.analysis.profiles.table import find_drivers, moments_in_blocks, profile_table
from covey.analysis.profiles.thresholds import threshold_rules
from covey.analysis.profiles.traits import TraitCandidate, find_traits
from covey.analysis.result import ProfileTable, ThresholdRule
from covey.core.arrays import Floats, Ints
from covey.core.locks import cached_property
from covey.geometry.moments import Moments

_TYPICAL_ROWS = 3
_TYPICAL_CANDIDATES = 30  # enough to skip those whose text repeats an earlier one
_SAMPLE_ROWS, _SAMPLED_VECTORS = 50_000, 5000
_LEAST_SAMPLED_SHARE = 0.04  # of that size, from even a small cluster
_KEYWORD_ROWS, _LEAST_CLUSTER_ROWS = 20_000, 50


@dataclass(frozen=True, eq=False)
class Description:
    """What can be said of one partition of the rows. Each part is worked out when first needed."""

    rows: DescribedRows
    groups: Groups
    given_names: list[str] | None = None

    @cached_property
    def table(self) -> ProfileTable:
        table = profile_table(self.rows.columns, self.groups)
        if self.rows.geo:  # a plain mean of longitudes fails across the date line
            line = [line.column for line in table.lines].index(self.rows.measurements[1].name)
            table.values[line] = [place.mean_longitude for place in self.places]
            table.spreads[line] = [place.longitude_spread for place in self.places]
        return replace(table, curves=find_curves(self.rows, table))

    @cached_property
    def _matrix_moments(self) -> Moments:
        """(k + 1, features), with the noise first. A large table's come from a sample."""
        matrix, size = self.rows.matrix, _SAMPLE_ROWS
        if self.rows.has_vectors:  # there may be gigabytes of them
            size = _SAMPLED_VECTORS
        positions, sample = self.groups.sample(size, round(size * _LEAST_SAMPLED_SHARE))
        return moments_in_blocks(
            lambda rows, columns: matrix[positions[rows], columns], matrix.shape[1], sample
        )

    @property
    def matrix_means(self) -> Floats:
        return self._matrix_moments.means[1:]

    @cached_property
    def _matrix_contrasts(self) -> Floats:
        overall = self._matrix_moments.pooled()
        spreads = overall.deviations()
        return (self.matrix_means - overall.means) / np.where(spreads > 0, spreads, 1)

    @property
    def contrasts(self) -> Floats:
        """(k, measurements) Standard deviations from the overall mean, as clustered."""
        return self._matrix_contrasts[:, list(self.rows.matrix_columns.values())]

    @cached_property
    def drivers(self) -> dict[str, float]:
        return find_drivers(self.rows, Moments(*(field[1:] for field in self._matrix_moments)))

    @cached_property
    def traits(self) -> list[list[TraitCandidate]]:
        return find_traits(self.rows, self.groups, self.table, self._matrix_contrasts)

    @cached_property
    def rules(self) -> list[ThresholdRule | None]:
        return threshold_rules(self.rows, self.groups, self.table)

    @cached_property
    def places(self) -> list[Place]:
        return locate_clusters(self.rows, self.groups) if self.rows.geo else []

    @cached_property
    def words(self) -> list[list[str]]:
        """The keywords of each cluster's texts."""
        if self.rows.texts is None:
            return [[] for _ in range(self.groups.k)]
        positions, sample = self.groups.sample(_KEYWORD_ROWS, _LEAST_CLUSTER_ROWS)
        return find_keywords(self.rows.texts.gather(positions), sample.labels, sample.k)

    @cached_property
    def names(self) -> list[str]:
        if self.given_names is not None:
            return self.given_names
        if self.rows.geo:
            return place_names(self.places)
        if self.groups.k == 1 and not self.groups.counts[0]:
            return ["all rows"]
        if self.rows.texts is not None:
            return names_from_keywords(self.words)
        return names_from_traits(self.traits, self.table, self.contrasts)

    def centres_and_spreads(self, center: str | None, typical: list[Ints]) -> tuple[Floats, Floats]:
        """(k, measurements) In original units. `center` may ask for medians or medoids."""
        columns, groups = self.rows.measurements, self.groups
        centres, spreads = self._means_and_spreads()
        if center in ("median", "medoid"):
            for cluster, centre in enumerate(centres):
                rows = groups.members[cluster] if center == "median" else typical[cluster][:1]
                for index, column in enumerate(columns):
                    values = column.read(rows)
                    if (known := ~np.isnan(values)).any():
                        weights = None if groups.weights is None else groups.weights[rows][known]
                        centre[index] = _median(values[known], weights)
        return centres, spreads

    def _means_and_spreads(self) -> tuple[Floats, Floats]:
        """A cluster with only missing values in a column takes the overall mean."""
        columns, shown = self.rows.measurements, self.rows.by_name
        # The table shows some in another form: as shares, or as the words that they stand for.
        others = [column for column in columns if shown[column.name] is not column]
        figures: dict[str, Floats] = {}
        for table in (self.table, profile_table(others, self.groups)):
            means = np.where(np.isnan(table.values), table.overall[:, None], table.values)
            pairs = np.stack([np.nan_to_num(means), table.spreads], axis=1)
            figures |= {line.column: pair for line, pair in zip(table.lines, pairs, strict=True)}
        stacked = np.array([figures[column.name] for column in columns])
        centres, spreads = stacked.reshape(len(columns), 2, self.groups.k).transpose(1, 2, 0)
        return centres, spreads

    def typical_rows(self, distances: Floats) -> list[Ints]:
        """Each cluster's rows that are nearest to its centre, nearest first."""
        texts, typical = self.rows.texts, []
        for cluster in range(self.groups.k):
            rows = self.groups.members[cluster]
            own = distances[rows]
            count = min(_TYPICAL_ROWS if texts is None else _TYPICAL_CANDIDATES, len(rows))
            near = np.flatnonzero(own <= np.partition(own, count - 1)[count - 1])
            nearest = rows[near[own[near].argsort(kind="stable")[:count]]]
            if texts is not None:
                nearest = nearest[texts.gather(nearest).is_first_distinct().to_numpy()]
            typical.append(nearest[:_TYPICAL_ROWS])
        return typical


def _median(values: Floats, weights: Floats | None) -> float:
    if weights is None or not weights.any():
        return float(np.median(values))
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
