"""What all charts share: colours, type, the cluster numbers, tooltips and highlighting.

A chart is a Vega-Lite specification held as a plain dictionary, since importing Altair takes
longer than writing a whole report. Users' text is only ever data or a quoted literal in one.
Vega-Lite would read dots and brackets in a field's name as a path, and pastes a tooltip's title
into an expression.
"""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.analysis.profiles.formats import DAYS_IN_YEAR
from covey.analysis.result import Kind, Scatter
from covey.core.arrays import NOISE
from covey.core.words import short
from covey.geometry.metrics import embed
from covey.report.text import wrap

Spec = dict[str, Any]

# Okabe and Ito's colours, then three of Paul Tol's. None is grey, which stands for noise.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#ddcc77", "#882255"),
)
GREY, INK, MUTED, RULE = "#b4b9c0", "#1f2933", "#5f6b7a", "#e6e9ed"
WIDTH = 640
# Past this many, only the first clusters get a curve or a column of their own.
MOST_CLUSTERS = 60

_BELOW, _ABOVE = (0x6F, 0x9F, 0xD0), (0xE5, 0x84, 0x62)  # both light enough for dark text
_DEEP_SHADE = 1.5  # standard deviations
_SHADE_STEPS = 40

_LABELS = {"labelColor": MUTED, "labelFontSize": 11, "titleColor": INK, "titleFontSize": 12}
_CONFIG = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "mark": {"aria": False},
    "text": {"color": INK, "fontSize": 11},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 15,
        "offset": 14,
        "subtitleColor": MUTED,
        "subtitleLineHeight": 16,
        "subtitlePadding": 6,
    },
    "axis": {
        **_LABELS,
        "domain": False,
        "gridColor": RULE,
        "labelLimit": 0,
        "labelPadding": 6,
        "labelSeparation": 6,
        "ticks": False,
        "titleFontWeight": "normal",
        "titlePadding": 10,
    },
    "legend": {
        **_LABELS,
        "labelLimit": 0,
        "symbolDirection": "vertical",
        "symbolOpacity": 1,
    },
}


@dataclass(frozen=True)
class Key:
    """How every chart of one result shows and names its clusters."""

    names: Sequence[str] = ()  # none if the clusters have only numbers
    palette: Sequence[int] = ()  # each one's index in COLOURS; by default they cycle
    group: str = "cluster"  # the reader's word for one
    row: str = "row"

    def colour(self, cluster: int) -> str:
        if cluster == NOISE:
            return GREY
        return COLOURS[self.palette[cluster] if self.palette else cluster % len(COLOURS)]

    def title(self, cluster: int) -> str:
        if cluster == NOISE:
            return "Noise"
        if not self.names:
            return f"{self.group.capitalize()} {cluster}"
        return f"{cluster}: {short(self.names[cluster], 120)}"


def palette_for(scatter: Scatter) -> list[int]:
    """When colours must repeat, each cluster takes the one that is used farthest from it."""
    x, y = (np.nan_to_num(axis.values) for axis in scatter.axes[:2])
    k = len(scatter.axes[0].centres)
    palette = np.arange(k) % len(COLOURS)
    if k <= len(COLOURS):
        return palette.tolist()
    if scatter.view == "map":
        points = embed(np.radians(np.column_stack([y, x])), "haversine")
    else:
        points = np.column_stack([(each - each.min()) / (np.ptp(each) or 1) for each in (x, y)])
    order = scatter.labels.argsort(kind="stable")
    points, labels = points[order] - points.mean(axis=0), scatter.labels[order]
    squares, bounds = np.square(points).sum(axis=1), labels.searchsorted(np.arange(k + 1))
    for cluster in np.unique(labels[bounds[len(COLOURS)] :]).tolist():
        earlier, own = slice(bounds[0], bounds[cluster]), slice(*bounds[cluster : cluster + 2])
        distances = (squares[own] - 2 * points[earlier] @ points[own].T).min(axis=1)
        nearest = np.full(len(COLOURS), np.inf)
        np.minimum.at(nearest, palette[labels[earlier]], distances + squares[earlier])
        palette[cluster] = nearest.argmax()
    return palette.tolist()


def shade(difference: float) -> str:
    """Red above 0 and blue below. It deepens with every further standard deviation."""
    depth = round(math.tanh(abs(difference) / _DEEP_SHADE) * _SHADE_STEPS) / _SHADE_STEPS
    deepest = _ABOVE if difference > 0 else _BELOW
    return "#" + bytes(round(255 + depth * (part - 255)) for part in deepest).hex()


def chart(title: str, caption: str, layers: list[Spec], height: int, **more: Any) -> Spec:
    """A whole chart. Its parameter `chosen` is the cluster to highlight, or null."""
    return {
        "title": {"text": title, "subtitle": wrap(caption, 105)},
        "description": title,
        "width": WIDTH,
        "height": height,
        "padding": 8,
        "config": _CONFIG,
        "layer": layers,
        **more,
        "params": [{"name": "chosen", "value": None}, *more.get("params", [])],
    }


def formatted(value: str, kind: Kind = "number", digits: int = 3) -> str:
    """An expression for `value` as text, with `digits` digits or every one before the point."""
    if kind == "date":
        return f"utcFormat(round(({value} - 1970) * {DAYS_IN_YEAR}) * 864e5, '%Y-%m-%d')"
    if kind in ("year", "share"):
        return f"format({value}, '{'d' if kind == 'year' else '.1%'}')"
    size = f"abs({value})"
    return f"format({value}, {size} >= 1e{digits - 1} && {size} < 1e15 ? ',.0f' : ',.{digits}~g')"


def number(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", **more}


def colour(key: Key) -> Spec:
    """A mark's colour from its cluster number."""
    place = f"datum.cluster % {len(COLOURS)}"
    if len(key.palette) > len(COLOURS):
        place = f"+substring('{''.join(map(str, key.palette))}', datum.cluster, datum.cluster + 1)"
    return {"expr": f"datum.cluster < 0 ? '{GREY}' : {json.dumps(COLOURS)}[{place}]"}


def highlight(opacity: float | str = 1, faded: float = 0.15) -> Spec:
    """A mark's opacity, which drops while another cluster is chosen."""
    return {"expr": f"chosen == null || chosen == datum.cluster ? {opacity} : {faded}"}


def tooltip(title: str, lines: Iterable[tuple[str, str]] = ()) -> Spec:
    """A heading and (label, value) lines. The heading and the values are expressions."""
    # Trailing spaces keep the labels distinct, also from "title" and "image", which are special.
    entries = [
        f"{json.dumps(short(label).rstrip() + ' ' * place)}: {value}"
        for place, (label, value) in enumerate(lines, 1)
    ]
    return {"expr": "{" + ", ".join([f'"title": {title}', *entries]) + "}"}


def badges(
    key: Key, encoding: Spec, radius: int, hidden: str = "false", **placing: Any
) -> list[Spec]:
    """Layers that show each datum's `cluster` number in a ring, with its `title` as a tooltip.

    Neither is drawn where the expression `hidden` holds.
    """
    common = {"opacity": highlight(faded=0.3), **placing}
    ring = {"type": "point", "size": 4 * radius**2, "fill": "#ffffffe8", "strokeWidth": radius / 4}
    ring |= {"stroke": colour(key), "tooltip": tooltip("datum.title")}
    digits = {"type": "text", "fontSize": radius + 1, "fontWeight": "bold", "dy": 0.5}
    digits["text"] = {"expr": "datum.cluster"}
    layer = {"transform": [{"filter": f"!({hidden})"}], "encoding": encoding}
    return [{**layer, "mark": {**mark, **common}} for mark in (ring, digits)]


def marker(channel: str, value: float, label: str, **text: Any) -> list[Spec]:
    """Layers for a dashed line across the chart at one value of x or y, with a label."""
    line = {
        "data": {"values": [{"at": value, "label": label}]},
        "encoding": {channel: number("at")},
    }
    place = (
        {"y": -9, "baseline": "bottom"} if channel == "x" else {"x": 4, "align": "left", "dy": -8}
    )
    return [
        {**line, "mark": {"type": "rule", "color": INK, "strokeDash": [4, 3]}},
        {**line, "mark": {"type": "text", "text": {"expr": "datum.label"}, **place, **text}},
    ]


def legend(key: Key) -> list[Spec]:
    """A layer that sets clusters' names beside their colours, while no colour is used twice."""
    if not 0 < len(key.names) <= len(COLOURS):
        return []
    clusters = range(len(key.names))
    scale = {"domain": list(map(key.title, clusters)), "range": list(map(key.colour, clusters))}
    field = {"field": "title", "type": "nominal", "title": None, "scale": scale}
    return [{"data": {"values": []}, "mark": "circle", "encoding": {"color": field}}]
