"""How many of the density's peaks are more than chance."""

import numpy as np

from covey.analysis.structure.groups import Groups
from covey.arrays import Floats
from covey.compute.threads import map_threads
from covey.methods.peaks import Graph, find_peaks

# Few neighbours see narrow gaps, many see shallow valleys, and none means mutual links.
_VIEWS = ((2, 4, 8), (8, 16, 32, 64), ())
_MOST_GROUPS = 100
_BACKGROUND = np.full(3, 1 / 3)  # a peak is measured against the mean of the next three down
_BAR_SLOPE = 0.75
_ROUGH, _STEEPER = 1.2, 0.5  # long shapes have many high peaks of noise, so the bar rises faster
_CHANCE, _CHANCE_AMONG_MANY = 1.15, 0.9  # how far a peak of noise may stand above those
_FAINT = 0.4  # times the usual evidence
_FAINT_HEIGHTS = (0.3, 0.6)
_CHANCE_DECAY = 0.15  # far down the ranking, peaks of noise lie closer together
# One lucky gap cuts a line, where a plane needs a row of them. In many dimensions, a slightly
# wider ball holds far more rows.
_DIMENSIONS, _CHANCE_FACTORS = (1, 2, 2.5, 7), (1.5, 1, 1, 1.5)


class Density:
    """The peaks of a table's density, in each of a few views."""

    def __init__(self, graph: Graph) -> None:
        most = max(len(graph.distances) // 3, 2)
        views = dict.fromkeys(tuple(scale for scale in view if scale <= most) for view in _VIEWS)
        self.dimension = graph.dimension()
        self._views = map_threads(lambda scales: find_peaks(graph, scales), list(views))
        self._chances = [_chance(graph, scales) for scales in views]

    def groups(self, strictness: float = 1, within: Groups | None = None) -> Groups:
        """The most peaks that stand clear in any view, as the clearest such view draws them.

        A view that contradicts the groups in `within` is passed over.
        """
        margins = self._margins(strictness)
        views, ranks = np.nonzero(margins > 0)
        for best in np.lexsort((margins[views, ranks], ranks))[::-1]:
            groups = Groups.cut_from(self._views[views[best]], int(ranks[best]) + 2)
            if within is None or within.are_refined_by(groups.labels):
                return groups
        return Groups.cut_from(self._views[0], 1)

    def groups_of(self, k: int) -> Groups | None:
        """Exactly k peaks. Half the evidence will do, since no other count has had its chance."""
        margins = self._margins(0.5)[:, k - 2 : k - 1]
        if not (margins > 0).any():
            return None
        return Groups.cut_from(self._views[margins.argmax()], k)

    def faint_groups(self, beyond: int) -> list[Groups]:
        """A few counts of peaks above `beyond` that have a trace of evidence."""
        proposals = []
        for peaks, margins in zip(self._views, self._margins(_FAINT), strict=True):
            counts = set()
            if peaks.scales and (margins[beyond - 1 :] > 0).any():
                counts.add(int(margins[beyond - 1 :].argmax()) + beyond + 1)
            if _is_coarse(peaks.scales):  # blobs show few peaks of noise in this view
                counts |= {int((peaks.prominences > least).sum()) + 1 for least in _FAINT_HEIGHTS}
            wanted = sorted(k for k in counts if beyond < k <= _MOST_GROUPS)
            proposals += [Groups.cut_from(peaks, k) for k in wanted]
        return proposals

    def _margins(self, strictness: float) -> Floats:
        """For each view and each k from 2, how far the lowest of k peaks is beyond chance."""
        allowances = strictness * np.arange(1, _MOST_GROUPS + 1) ** -_CHANCE_DECAY
        ranks = _MOST_GROUPS + len(_BACKGROUND)
        margins = []
        for peaks, chance in zip(self._views, self._chances, strict=True):
            ranked = -np.sort(-np.pad(np.maximum(peaks.prominences, 0), (0, ranks)))[:ranks]
            background = np.convolve(ranked[1:], _BACKGROUND, "valid")
            bar = _BAR_SLOPE * background + _STEEPER * np.maximum(background - _ROUGH, 0)
            margins.append(ranked[:_MOST_GROUPS] - bar - chance * allowances)
        return np.array(margins)


def _is_coarse(scales: tuple[int, ...]) -> bool:
    return scales[:1] == _VIEWS[1][:1]


def _chance(graph: Graph, scales: tuple[int, ...]) -> float:
    """How far a peak of noise may stand above the next few, in one view."""
    dimensions, chance = [graph.dimension()], _CHANCE
    if _is_coarse(scales):  # a band is a plane close up, and a line from further off
        dimensions, chance = [*dimensions, graph.dimension(2 * scales[-1])], _CHANCE_AMONG_MANY
    return chance * np.interp(dimensions, _DIMENSIONS, _CHANCE_FACTORS).max()
