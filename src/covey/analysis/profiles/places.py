"""Where clusters lie on the globe."""

import math
from typing import NamedTuple

import numpy as np

from covey.analysis.profiles.columns import DescribedRows, Groups
from covey.analysis.profiles.names import first_distinct
from covey.core.arrays import Floats
from covey.core.words import amount
from covey.geometry.metrics import EARTH_RADIUS_KM
from covey.geometry.moments import cluster_moments

_MOST_DECIMALS = 5  # about a metre


class Place(NamedTuple):
    """One cluster, in degrees."""

    mean_longitude: float
    longitude_spread: float
    latitudes: tuple[float, float]  # south and north
    longitudes: tuple[float, float]  # west and east, which is past 180 across the date line

    @property
    def extent(self) -> str:
        (south, north), (west, east) = self.latitudes, self.longitudes
        tall = math.radians(north - south) * EARTH_RADIUS_KM
        cos_latitude = math.cos(math.radians((south + north) / 2))
        wide = math.radians(east - west) * EARTH_RADIUS_KM * cos_latitude
        if max(tall, wide) < 0.001:
            return "a single spot"
        tall, wide = round(tall, 3), round(wide, 3)
        return f"{amount(tall)} km north to south, {amount(wide)} km west to east"


def locate_clusters(rows: DescribedRows, groups: Groups) -> list[Place]:
    latitudes, longitudes = (column.read() for column in rows.measurements)
    places = []
    for cluster in range(groups.k):
        own = groups.members[cluster]
        north, east = latitudes[own], _unwrapped(longitudes[own])
        weights = None if groups.weights is None else groups.weights[own]
        moments = cluster_moments(east, np.zeros(len(own), np.int64), 1, weights)
        mean, spread = _wrapped(float(moments.means[0])), float(moments.deviations()[0])
        places.append(Place(mean, spread, (north.min(), north.max()), (east.min(), east.max())))
    return places


def _unwrapped(longitudes: Floats) -> Floats:
    """Longitudes along the shortest arc that holds them all."""
    if np.ptp(longitudes) <= 180:
        return longitudes
    ordered = np.sort(longitudes % 360)
    west = ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()]
    return _wrapped(west) + (longitudes % 360 - west) % 360


def _wrapped(longitude: float) -> float:
    return longitude if abs(longitude) <= 180 else (longitude + 180) % 360 - 180


def place_names(places: list[Place]) -> list[str]:
    """Each cluster's range of latitude and of longitude, to a tenth of its size or better."""
    wordings = []
    for place in places:
        size = max(np.ptp(place.latitudes), np.ptp(place.longitudes), 1e-4)
        fewest = min(max(1 - math.floor(math.log10(size)), 0), _MOST_DECIMALS)
        longitudes = (_wrapped(place.longitudes[0]), _wrapped(place.longitudes[1]))
        wordings.append(
            [
                f"{_range(place.latitudes, 'NS', digits)}, {_range(longitudes, 'EW', digits)}"
                for digits in range(fewest, fewest + 3)
            ]
        )
    return first_distinct(wordings)


def _range(ends: tuple[float, float], letters: str, digits: int) -> str:
    (low, low_side), (high, high_side) = (
        (f"{abs(e):.{digits}f}", letters[int(e < 0)]) for e in ends
    )
    if low_side != high_side or ends[0] > ends[1]:
        return f"{low}°{low_side} to {high}°{high_side}"
    return f"{'–'.join(sorted({low, high}, key=float))}°{low_side}"
