"""Which partition wins for each number of clusters, and which numbers become the levels."""

from dataclasses import dataclass, replace

import numpy as np

from covey.analysis.auto.candidates import FEW_CLUSTERS, Candidate, Search, cut_share, rand_index
from covey.analysis.auto.groups import (
    FAIR_AGREEMENT,
    dense_regions,
    groups_in_few_columns,
    has_group_too_many,
    one_more_group,
)
from covey.analysis.structure.evidence import DOUBTFUL, Evidence, is_one_cluster_and_outliers
from covey.analysis.structure.valleys import LEAST_ROWS

LEVELS = 3
_MOST_SLICES, _SMALLEST_SLICE, _LARGEST_SLICE = 7, 0.03, 0.8  # of a table without clusters
# Where the methods agree on the clusters, a model of the rows places the borders best.
_BONUSES = {"mixture": 0.15, "latent": 0.4}
_CUT_COST = 3
_EIGENGAP_GAIN = 0.25
_MANY_CLUSTERS_COST = 0.06
_HALVES_COST = 0.1  # two segments say little, unless they are clear
_NEARLY_BEST = 0.1
_LEAST_KEPT_LINKS = 0.5  # the share of links within clusters that must survive smoothing
# The costs of a further level: for its adjusted Rand index with one that is already chosen, and
# for the logarithm of the ratio between its count and the best.
_LIKENESS_COST, _DISTANCE_COST = 0.5, 0.1


@dataclass(frozen=True, eq=False)
class Winner:
    candidate: Candidate
    agreement: float  # the mean of its own and of all the methods', at its number of clusters
    support: float  # the agreement, raised by a gap in the graph's eigenvalues
    is_natural: bool = False

    @property
    def score(self) -> float:
        """The support, less the margin by which some counts must win to become the default."""
        k = self.candidate.k
        is_disputed_halves = k == 2 and self.agreement < FAIR_AGREEMENT
        cost = _MANY_CLUSTERS_COST * (k > FEW_CLUSTERS) + _HALVES_COST * is_disputed_halves
        return self.support - cost


class Selection:
    """The winner for a given k is the same whether the user asked for that k or not."""

    def __init__(self, search: Search, evidence: Evidence, method: str | None) -> None:
        self._search, self._evidence, self._method = search, evidence, method
        search.propose(search.usual_counts())
        self._natural = None
        if search.sample.has_few_columns:
            self._natural = groups_in_few_columns(search, evidence)
        self._has_clusters = True  # until the leading partitions have been tested
        if not self._natural:
            leaders = sorted(self._eligible().values(), key=lambda winner: -winner.score)[:LEVELS]
            self._has_clusters = evidence.has_clusters([each.candidate.labels for each in leaders])
        self.best_k = self._natural.k if self._natural else self._most_agreed()
        if self.best_k in search.proposals and not self._natural and search.scores.shape[1] > 2:
            self._natural = one_more_group(search, self.best_k)
            if self._natural:
                self.best_k += 1
            elif has_group_too_many(search, self.best_k) and self.best_k - 1 in self._eligible():
                self.best_k -= 1
        if not self.winner(self.best_k):  # the method that was named cannot find that many
            self.best_k = self._most_agreed()

    def winner(self, k: int, method: str | None = None) -> Winner | None:
        """None if no method found k clusters."""
        method, special = method or self._method, self._dense_or_natural(k)
        if special and method in (None, special.method):
            voted = self._voted(k, None)
            agreement, support = (voted.agreement, voted.support) if voted else (0.0, 0.0)
            return Winner(special, agreement, support, special is self._natural)
        voted = self._voted(k, method)
        if voted and not (method or self._has_clusters or voted.agreement > FAIR_AGREEMENT):
            # Mere slices may as well be the simplest kind.
            slices = self._voted(k, "kmeans") or voted
            if _are_useful_slices(slices.candidate) or not _are_useful_slices(voted.candidate):
                return replace(voted, candidate=slices.candidate)
        return voted

    def alternatives(self) -> list[int]:
        """Counts of a few segments that score nearly as well, in case the best is unstable."""
        winners = self._eligible()
        if self._natural or self.best_k not in winners:
            return []
        least = winners[self.best_k].score - _NEARLY_BEST
        counts = [k for k in winners if 2 < k <= _MOST_SLICES and winners[k].score > least]
        return sorted(counts, key=lambda k: -winners[k].score)

    def levels(self, best: int) -> list[int]:
        """The best count and, where there are any, a smaller and a larger that differ from it."""
        winners, chosen = self._eligible(), [best]

        def merit(k: int) -> tuple[bool, float]:
            labels = winners[k].candidate.labels
            others = (winners[each].candidate.labels for each in chosen if each in winners)
            likeness = max((rand_index(labels, other) for other in others), default=0)
            cost = _LIKENESS_COST * likeness + _DISTANCE_COST * abs(np.log(k / best))
            return (k < best) != (chosen[-1] < best) or len(chosen) == 1, winners[k].support - cost

        while len(chosen) < LEVELS and (left := [k for k in winners if k not in chosen]):
            chosen.append(max(left, key=merit))
        return sorted(chosen)

    def _most_agreed(self) -> int:
        winners = self._eligible()
        return max(winners, key=lambda k: winners[k].score, default=2)

    def _eligible(self) -> dict[int, Winner]:
        """Never one cluster and a few outliers, nor many or uneven slices of a continuum."""
        winners = {
            k: winner
            for k in sorted(self._search.proposals)
            if (winner := self.winner(k))
            and not is_one_cluster_and_outliers(winner.candidate.labels)
        }
        if self._search.sample.has_few_columns:  # there, all methods agree on any tiny clusters
            winners = {k: w for k, w in winners.items() if k <= FEW_CLUSTERS or w.is_natural}
        if self._has_clusters:
            return {k: w for k, w in winners.items() if not self._follows_ties(w)} or winners
        # Far outliers may claim a tiny cluster at every count.
        few = {k: winner for k, winner in winners.items() if k <= _MOST_SLICES}
        return {
            k: winner for k, winner in few.items() if _are_useful_slices(winner.candidate)
        } or few

    def _follows_ties(self, winner: Winner) -> bool:
        """Whether its many clusters are mere combinations of categories or repeated values.

        Every method finds those alike, but they fall apart once the ties are smoothed.
        """
        if winner.is_natural or winner.candidate.k <= FEW_CLUSTERS:
            return False
        graphs = self._evidence.graph, self._search.graph
        smoothed, plain = (1 - cut_share(graph, winner.candidate.labels) for graph in graphs)
        return smoothed < _LEAST_KEPT_LINKS * plain

    def _dense_or_natural(self, k: int) -> Candidate | None:
        if self._natural and self._natural.k == k:
            return self._natural
        # Fewer clusters than there are shapes should keep each shape whole.
        has_shapes = self._natural and self._natural.method == "density"
        if has_shapes and 1 < k <= self._evidence.count_above(DOUBTFUL):
            return dense_regions(self._evidence, k)
        return None

    def _voted(self, k: int, method: str | None) -> Winner | None:
        self._search.propose([k])
        if (proposals := self._search.proposals.get(k)) is None:
            return None
        merits = {}
        for place, each in enumerate(proposals.candidates):
            if method in (None, each.method) and each.variant != "sphered":  # that one only votes
                merit = proposals.agreements[place] - _CUT_COST * proposals.cuts[place]
                merit += _BONUSES.get(each.method, 0)
                is_useful = not is_one_cluster_and_outliers(each.labels)
                merits[place] = (is_useful, np.bincount(each.labels).min() >= LEAST_ROWS, merit)
        if not merits:
            return None
        place = max(merits, key=merits.__getitem__)
        agreement = float(proposals.agreements[place] + proposals.agreements.mean()) / 2
        support = agreement * (1 + _EIGENGAP_GAIN * proposals.eigengap)
        return Winner(proposals.candidates[place], agreement, support)


def _are_useful_slices(slices: Candidate) -> bool:
    shares = np.bincount(slices.labels) / len(slices.labels)
    return (
        slices.k <= _MOST_SLICES
        and _SMALLEST_SLICE <= shares.min() <= shares.max() <= _LARGEST_SLICE
    )
