"""Lists of the nearest points found so far. A tie goes to the lesser coordinates."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel

VACANT = -1  # as a rival, it loses every tie
UNBEATEN = -2  # and this one wins them all


class Nearest(NamedTuple):
    """Each query's nearest points, nearest first."""

    distances: Floats  # (queries, k) reduced; the search's radius where no point was found
    points: Ints  # (queries, k) or VACANT


@kernel(inline=True)
def insert(nearest: Nearest, query: int, distance: float, point: int, points: Floats) -> None:
    """List one of `points` for a query, if it beats the last that is listed."""
    distances, listed, own = nearest.distances[query], nearest.points[query], points[point]
    slot = len(listed) - 1
    if not beats(distance, own, distances[slot], listed[slot], points):
        return
    while slot and distance < distances[np.uint64(slot - 1)]:  # the tight loop, for all but ties
        before, place = np.uint64(slot - 1), np.uint64(slot)
        distances[place], listed[place] = distances[before], listed[before]
        slot -= 1
    while slot and beats(distance, own, distances[slot - 1], listed[slot - 1], points):
        distances[slot], listed[slot] = distances[slot - 1], listed[slot - 1]
        slot -= 1
    distances[slot], listed[slot] = distance, point


@kernel(inline=True)
def beats(distance: float, own: Floats, rival_distance: float, rival: int, points: Floats) -> bool:
    """Whether the coordinates `own` rank before `points[rival]`."""
    if distance != rival_distance:
        return distance < rival_distance
    if rival < 0:
        return rival == VACANT
    for column in range(len(own)):
        if own[column] != points[rival, column]:
            return own[column] < points[rival, column]
    return False
