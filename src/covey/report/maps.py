"""What lies under a scatter: plain axes or, for places, the world or a region of it."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from covey.core.arrays import Floats
from covey.report import style
from covey.report.style import Spec

# Degrees across. The coastline is too coarse for less than a region, and would mislead.
_REGION, _WORLD = 6, 110
_LAND = Path(__file__).parent / "assets" / "land.json"


@dataclass(frozen=True)
class Ground:
    encoding: Spec  # places a datum by its fields x and y
    layers: list[Spec] = field(default_factory=list)
    properties: Spec = field(default_factory=dict)  # of the whole chart
    aspect: float = 1  # the most height that it can use, for each unit of width


def ground(longitudes: Floats, latitudes: Floats) -> Ground:
    # Measured from the circular mean, a region that crosses the date line stays in one piece.
    meridian = float(np.angle(np.exp(1j * np.radians(longitudes)).mean(), deg=True))
    east = (longitudes - meridian + 180) % 360 - 180
    west_east = np.array([east.min(), east.max()]) + meridian
    south_north = np.array([latitudes.min(), latitudes.max()])
    squeeze = math.cos(math.radians(south_north.mean()))
    extent = max(np.ptp(west_east) * squeeze, np.ptp(south_north))

    if extent > _WORLD or np.ptp(west_east) > 1.5 * _WORLD:
        world = {"type": "equalEarth", "rotate": [-meridian, 0, 0]}
        return _globe(world, step=30, aspect=0.5)
    if extent > _REGION or np.ptp(longitudes) > 180:
        return _globe(_region(west_east, south_north), step=10 if extent > 25 else 2)
    return _grid(np.array([longitudes.min(), longitudes.max()]), south_north, squeeze)


def _region(west_east: Floats, south_north: Floats) -> Spec:
    steps = np.array([-0.06, 0.5, 1.06])
    across = west_east[0] + steps * np.ptp(west_east)
    up = np.clip(south_north[0] + steps * np.ptp(south_north), -90, 90)
    frame = [[x, y] for x in across.tolist() for y in up.tolist()]
    geometry = {"type": "MultiPoint", "coordinates": frame}
    return {
        "type": "azimuthalEqualArea",
        "rotate": [-frame[4][0], -frame[4][1], 0],
        "fit": {"type": "Feature", "properties": {}, "geometry": geometry},
    }


def _globe(projection: Spec, step: int, aspect: float = 1) -> Ground:
    land = {
        "values": json.loads(_LAND.read_bytes()),
        "format": {"type": "topojson", "feature": "land"},
    }
    shape = {"type": "geoshape", "clip": True, "strokeWidth": 0.6}
    layers: list[Spec] = [
        {"data": {"sphere": True}, "mark": {**shape, "fill": "#e9eff5"}},
        {"data": land, "mark": {**shape, "fill": "white", "stroke": "#b3bdc9"}},
        {
            "data": {"graticule": {"step": [step, step]}},
            "mark": {**shape, "filled": False, "stroke": "#dde3ea"},
        },
    ]
    encoding = {"longitude": style.number("x"), "latitude": style.number("y")}
    return Ground(encoding, layers, {"projection": projection}, aspect)


def _grid(west_east: Floats, south_north: Floats, squeeze: float) -> Ground:
    """Axes in degrees, on which a kilometre is as long across as it is up."""
    wide, tall = np.ptp(west_east) * squeeze, np.ptp(south_north)
    half_pixel = f"0.55 * max({wide} / width, {tall} / height, 1e-9)"
    x, y = west_east.mean(), south_north.mean()
    across, up = f"{half_pixel} * width / {squeeze}", f"{half_pixel} * height"
    return plane(f"[{x} - {across}, {x} + {across}]", f"[{y} - {up}, {y} + {up}]", unit="°")


def plane(x_ends: str, y_ends: str, unit: str = "") -> Ground:
    """Two straight axes, whose ends are given as expressions."""
    axis = {"title": None, "tickCount": 6, "labelExpr": f"format(datum.value, ',.14~g') + '{unit}'"}
    scale = {"nice": False, "zero": False}
    return Ground(
        {
            name: style.number(name, scale={**scale, "domain": {"expr": ends}}, axis=axis)
            for name, ends in (("x", x_ends), ("y", y_ends))
        }
    )
