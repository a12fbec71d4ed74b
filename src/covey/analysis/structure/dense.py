"""How many of the density's peaks are more than chance."""

import numpy as np

from covey.analysis.structure.groups import Groups
from covey.arrays import Floats
from covey.compute.threads import map_threads
from covey.methods.peaks import Graph, Peaks, find_peaks

# Few neighbours see narrow gaps, many see shallow valleys, and none means mutual links.
_VIEWS = ((2, 4, 8), (8, 16, 32, 64), ())
_MOST_GROUPS = 100
_BACKGROUND = np.full(3, 0.25)  # the weight of each of the next peaks down
_CHANCE = 1.1
_CHANCE_DECAY = 0.15  # far down the ranking, chance peaks lie closer together
_CHANCE_ON_A_LINE = 0.5  # one lucky gap cuts a line, where a plane needs a row of them


def view_peaks(graph: Graph) -> list[Peaks]:
    most = max(len(graph.distances) // 3, 2)
    views = dict.fromkeys(tuple(scale for scale in view if scale <= most) for view in _VIEWS)
    return map_threads(lambda scales: find_peaks(graph, scales), list(views))


def dense_groups(views: list[Peaks], dimension: float) -> Groups:
    """The most peaks that stand clear in any view, with borders from the clearest such view."""
    margins = _margins(views, dimension, _CHANCE)
    last = np.flatnonzero((margins > 0).any(axis=0)).max(initial=-1)
    return Groups.cut_from(views[margins[:, last].argmax()], last + 2)


def dense_groups_of(k: int, views: list[Peaks], dimension: float) -> Groups | None:
    """Exactly k peaks. Less evidence will do, since no other count has had its chance."""
    if k - 2 >= _MOST_GROUPS:
        return None
    margins = _margins(views, dimension, _CHANCE / 2)[:, k - 2]
    return Groups.cut_from(views[margins.argmax()], k) if margins.max() > 0 else None


def _margins(views: list[Peaks], dimension: float, chance: float) -> Floats:
    """For each view and each k from 2, how far the lowest of k peaks stands above the next few."""
    chance *= 1 + _CHANCE_ON_A_LINE * np.clip(2 - dimension, 0, 1)
    allowances = chance * np.arange(1, _MOST_GROUPS + 1) ** -_CHANCE_DECAY
    margins = []
    for peaks in views:
        heights = np.pad(np.maximum(peaks.prominences, 0), (0, _MOST_GROUPS + len(_BACKGROUND)))
        ranked = -np.sort(-heights)[: _MOST_GROUPS + len(_BACKGROUND)]
        margins.append(ranked[:_MOST_GROUPS] - np.convolve(ranked[1:], _BACKGROUND, "valid"))
    return np.array(margins) - allowances
