"""What lies under a scatter: two axes or, for places, a map of the world or a region of it."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from covey.analysis.result import Axis
from covey.core.arrays import Floats, Ints
from covey.report import style
from covey.report.style import Spec

# Degrees across. The coastline is too coarse for less than a region, and would mislead.
_REGION, _WORLD = 6, 110
_LAND = Path(__file__).parent / "assets" / "land.json"
_MARGIN = 0.045  # of an axis, at each end
_FENCE = 1.5  # how far beyond the bulk of the values, in its ranges, one counts as extreme


@dataclass(frozen=True)
class Backdrop:
    encoding: Spec  # places a datum by its fields x and y
    layers: list[Spec] = field(default_factory=list)
    properties: Spec = field(default_factory=dict)  # of the whole chart
    aspect: float = 1  # the most height that it can use, for each unit of width
    params: list[Spec] = field(default_factory=list)
    # These give a datum its x and y, from its list of values v.
    transforms: list[Spec] = field(
        default_factory=lambda: [{"calculate": f"datum.v[{n}]", "as": "xy"[n]} for n in (0, 1)]
    )


def map_of(longitudes: Floats, latitudes: Floats) -> Backdrop:
    # Measured from the circular mean, a region that crosses the date line stays in one piece.
    meridian = float(np.angle(np.exp(1j * np.radians(longitudes)).mean(), deg=True))
    east = (longitudes - meridian + 180) % 360 - 180
    west_east = np.array([east.min(), east.max()]) + meridian
    south_north = np.array([latitudes.min(), latitudes.max()])
    cos_latitude = math.cos(math.radians(south_north.mean()))
    extent = max(np.ptp(west_east) * cos_latitude, np.ptp(south_north))

    if extent > _WORLD or np.ptp(west_east) > 1.5 * _WORLD:
        world = {"type": "equalEarth", "rotate": [-meridian, 0, 0]}
        return _globe(world, step=30, aspect=0.5)
    if extent > _REGION or np.ptp(longitudes) > 180:
        return _globe(_region(west_east, south_north), step=10 if extent > 25 else 2)
    return _grid(np.array([longitudes.min(), longitudes.max()]), south_north, cos_latitude)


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


def _globe(projection: Spec, step: int, aspect: float = 1) -> Backdrop:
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
    return Backdrop(encoding, layers, {"projection": projection}, aspect)


def _grid(west_east: Floats, south_north: Floats, cos_latitude: float) -> Backdrop:
    """Axes in degrees, on which a kilometre is as long across as it is up."""
    wide, tall = np.ptp(west_east) * cos_latitude, np.ptp(south_north)
    half_pixel = f"0.55 * max({wide} / width, {tall} / height, 1e-9)"
    x, y = west_east.mean(), south_north.mean()
    across, up = f"{half_pixel} * width / {cos_latitude}", f"{half_pixel} * height"
    ends = {"x": f"[{x} - {across}, {x} + {across}]", "y": f"[{y} - {up}, {y} + {up}]"}
    axis = {"title": None, "tickCount": 5, "labelExpr": "format(datum.value, '.10~f') + '°'"}
    scale = {"nice": False, "zero": False}
    return Backdrop(
        {
            name: style.number(name, scale={**scale, "domain": {"expr": domain}}, axis=axis)
            for name, domain in ends.items()
        }
    )


@dataclass(frozen=True)
class Scale:
    """Maps the values of one axis to positions from 0 to 1."""

    log_unit: float  # 0 for a linear scale; otherwise it is linear only below this
    low: float  # the ends, after the logarithm
    high: float
    is_cut: bool  # whether extreme values lie beyond the ends

    @classmethod
    def of(cls, axis: Axis, labels: Ints) -> "Scale":
        """One that spreads out the bulk of the rows, however skewed they are."""
        known: Floats = np.sort(axis.values[np.isfinite(axis.values)].astype(np.float64))
        if not len(known):
            return cls(0.0, 0.0, 1.0, False)
        unit = _log_unit(known) if axis.kind == "number" else 0.0
        known = _logged(known, unit)
        # A small cluster far from the rest is no reason to cut it off, unless it is tiny.
        sizes = np.bincount(labels + 1, minlength=len(axis.centres) + 1)[1:]
        centres = _logged(axis.centres[np.isfinite(axis.centres) & (sizes >= 5)], unit)
        trimmed = max(len(known) // 100, int(len(known) >= 20))
        bulk = np.append(centres, [known[trimmed], known[-1 - trimmed]])
        reach = _FENCE * np.ptp(bulk) or np.inf
        inside = known[(known >= bulk.min() - reach) & (known <= bulk.max() + reach)]
        low, high = float(min(inside[0], bulk.min())), float(max(inside[-1], bulk.max()))
        spare = 0.0 if high > low else abs(high) or 1.0
        return cls(unit, low - spare, high + spare, len(inside) < len(known))

    def positions(self, values: Floats) -> Floats:
        return (_logged(values, self.log_unit) - self.low) / (self.high - self.low)

    @property
    def note(self) -> str:
        notes = ["log scale"] * bool(self.log_unit) + ["extreme values at the edge"] * self.is_cut
        return f" ({'; '.join(notes)})" if notes else ""

    def ticks(self, axis: Axis) -> dict[float, str]:
        """Labels by position."""
        if self.log_unit:
            least, most = (math.expm1(end) * self.log_unit for end in (self.low, self.high))
            values = _log_ticks(max(least, self.log_unit), most) + [0.0] * (least == 0)
        else:
            is_whole = axis.kind in ("year", "flag", "scale")
            values = _linear_ticks(self.low, self.high, 1.0 if is_whole else 0.0)
        labels = [_tick_label(value, axis) for value in sorted(values)]
        return dict(zip(self.positions(np.sort(values)).round(5).tolist(), labels, strict=True))


def _log_unit(ascending: Floats) -> float:
    """Above 0 for values that are never negative and have a long upper tail."""
    least, low, median, ninth, high, most = np.quantile(ascending, [0, 0.05, 0.5, 0.9, 0.95, 1])
    is_skewed = high - median > 4 * (median - low) and ninth - least < 0.4 * (most - least)
    if least < 0 or not is_skewed or len(np.unique(ascending)) <= 10:
        return 0.0
    unit = float(np.quantile(ascending[ascending > 0], 0.05))
    return unit if most > 20 * unit else 0.0


def _logged(values: Floats, unit: float) -> Floats:
    return np.log1p(values / unit) if unit else values


def _linear_ticks(low: float, high: float, least_step: float) -> list[float]:
    power = math.floor(math.log10((high - low) / 6))
    step = next(m for m in (1, 2, 5, 10) if m * 10.0**power >= (high - low) / 6)
    if step * 10.0**power < least_step:
        step, power = 1, 0
    size = step * 10.0**power
    multiples = range(math.ceil(low / size - 1e-9), math.floor(high / size + 1e-9) + 1)
    return list(dict.fromkeys(float(f"{n * step}e{power}") for n in multiples))


def _log_ticks(least: float, most: float) -> list[float]:
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    steps = (1,) if len(powers) > 4 else (1, 3)
    ticks = [
        float(f"{step}e{power}") for power in powers[:: 1 + len(powers) // 9] for step in steps
    ]
    return [tick for tick in ticks if least <= tick <= most]


def _tick_label(value: float, axis: Axis) -> str:
    if axis.kind == "share":
        return f"{100 * value:.10g}%"
    return f"{value:{'' if axis.kind in ('year', 'date') else ','}.15g}"


def plane(axes: list[Axis], scales: list[Scale], unlabelled: int = 0) -> Backdrop:
    """Two axes, whose scales are those that the parameters `across` and `up` choose.

    The first `unlabelled` axes get no ticks.
    """
    listed: list[Spec] = []
    for axis, scale in zip(axes, scales, strict=True):
        ticks = {} if len(listed) < unlabelled else scale.ticks(axis)
        listed.append({**vars(scale), "ticks": list(ticks), "labels": list(ticks.values())})
    encoding, transforms = {}, []
    for name, choice in (("x", "across"), ("y", "up")):
        own, value = f"scales[{choice}]", f"datum.v[{choice}]"
        logged = f"({own}.log_unit ? log(1 + {value} / {own}.log_unit) : {value})"
        position = f"({logged} - {own}.low) / ({own}.high - {own}.low)"
        edge = 0.7 * _MARGIN
        calculate = f"isValid({value}) ? clamp({position}, {-edge}, {1 + edge}) : null"
        transforms.append({"calculate": calculate, "as": name})
        labels = {
            "title": None,
            "values": {"expr": f"{own}.ticks"},
            "labelExpr": f"{own}.labels[indexof({own}.ticks, datum.value)]",
            "labelOverlap": "greedy",
        }
        domain = {"domain": [-_MARGIN, 1 + _MARGIN], "nice": False}
        encoding[name] = style.number(name, scale=domain, axis=labels)
    return Backdrop(encoding, params=[{"name": "scales", "value": listed}], transforms=transforms)
