"""Lists of the nearest points found so far. A tie goes to the lesser coordinates."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel

NO_POINT = -1  # an empty slot, which loses every tie
WINS_TIES = -2  # in place of a point, when only a strictly nearer one is of use


class NearestLists(NamedTuple):
    """Each query's nearest points, nearest first."""

    distances: Floats  # (queries, k) reduced; the search's radius where no point was found
    points: Ints  # (queries, k) or NO_POINT


@kernel(inline=True)
def insert(nearest: NearestLists, query: int, distance: float, point: int, points: Floats) -> None:
    """Insert one of `points` into a query's list, if it ranks before the last entry."""
    distances, listed, own = nearest.distances[query], nearest.points[query], points[point]
    slot = len(listed) - 1
    if not ranks_before(distance, own, distances[slot], listed[slot], points):
        return
    while slot and distance < distances[np.uint64(slot - 1)]:  # the fast loop, which ignores ties
        before, place = np.uint64(slot - 1), np.uint64(slot)
        distances[place], listed[place] = distances[before], listed[before]
        slot -= 1
    while slot and ranks_before(distance, own, distances[slot - 1], listed[slot - 1], points):
        distances[slot], listed[slot] = distances[slot - 1], listed[slot - 1]
        slot -= 1
    distances[slot], listed[slot] = distance, point


@kernel(inline=True)
def ranks_before(
    distance: float, own: Floats, incumbent_distance: float, incumbent: int, points: Floats
) -> bool:
    """Whether the coordinates `own` rank before `points[incumbent]`."""
    if distance != incumbent_distance:
        return distance < incumbent_distance
    if incumbent < 0:
        return incumbent == NO_POINT
    for column in range(len(own)):
        if own[column] != points[incumbent, column]:
            return own[column] < points[incumbent, column]
    return False
