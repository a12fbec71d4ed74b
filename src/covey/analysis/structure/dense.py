"""How many of the borders between dense regions are more than chance."""

from statistics import NormalDist

import numpy as np

from covey.analysis.structure.groups import Groups
from covey.methods.regions import Graph, find_regions

FIRM, CLEAR, DOUBTFUL, FAINT = 2.5, 0, -1.25, -3  # strengths of borders
_MOST_GROUPS = 100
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

    def count_above(self, strength: float) -> int:
        """How many groups the borders stronger than this leave."""
        return int(np.count_nonzero(self._strengths > strength)) + 1

    def steadiest_count(self, bar: float) -> int:
        """The count from 2 that comes out most often as the bar for a border varies round `bar`."""
        below = [NormalDist(bar, _BAR_SPREAD).cdf(strength) for strength in self._strengths]
        return int(np.diff(below).argmin()) + 2 if len(below) > 1 else 1
