"""How many of the borders between dense regions are more than chance."""

from statistics import NormalDist

import numpy as np

from covey.analysis.structure.groups import Groups
from covey.methods.regions import Graph, find_regions

_MOST_GROUPS = 100
# Strengths of borders: the least that shows any structure, one beyond doubt, and a mere trace.
_LEAST, _FIRM, _FAINT = -0.75, 2.5, -3
_BAR_SPREAD = 3  # the strength that chance reaches varies by about this much between tables
_SURE_NEIGHBOURS = 4


class Density:
    """A table's dense regions, which can be cut into more or fewer groups."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._regions = graph, find_regions(graph)
        self._strengths = np.append(self._regions.strengths, -np.inf)[:_MOST_GROUPS]

    def cut(self, k: int) -> Groups:
        labels = self._regions.cut(k)
        passes = self._graph.passes(labels, _SURE_NEIGHBOURS)
        return Groups(labels, sure=self._graph.radii(_SURE_NEIGHBOURS) < passes[labels])

    def likeliest_count(self) -> int:
        return self._steadiest_count(bar=0) if self._strengths[0] > _LEAST else 1

    def firm_count(self) -> int:
        """How many groups remain of the likeliest if only borders beyond doubt part them."""
        return min(self._count_above(_FIRM), self.likeliest_count())

    def faint_count(self) -> int:
        return self._steadiest_count(_FAINT) if self._strengths[0] > _FAINT else 1

    def allows(self, k: int) -> bool:
        """Whether there is evidence enough for k groups, when no other count has had a chance."""
        return k <= self._count_above(2 * _LEAST)

    def _count_above(self, strength: float) -> int:
        return int(np.count_nonzero(self._strengths > strength)) + 1

    def _steadiest_count(self, bar: float) -> int:
        """The count from 2 that comes out most often as the bar for a border varies round `bar`."""
        below = [NormalDist(bar, _BAR_SPREAD).cdf(strength) for strength in self._strengths]
        return int(np.diff(below).argmin()) + 2
