"""What all charts share: colours, type, the cluster numbers, tooltips and highlighting.

A chart is a Vega-Lite specification held as a plain dictionary, since importing Altair takes
longer than writing a whole report. Users' text is only ever data or a quoted literal in one.
Vega-Lite would read dots and brackets in a field's name as a path, and pastes a tooltip's title
into an expression.
"""

import json
import textwrap
from collections.abc import Iterable
from typing import Any

from covey.core.arrays import NOISE
from covey.core.words import short

Spec = dict[str, Any]

# Okabe and Ito's colours, then three of Paul Tol's. None is grey, which stands for noise.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#ddcc77", "#882255"),
)
GREY, INK, MUTED, RULE = "#b4b9c0", "#1f2933", "#5f6b7a", "#e6e9ed"
WIDTH = 640
# Past this many, only the first clusters get a card, a number or a band of their own.
MOST_CLUSTERS = 60

_SHAPES = ("circle", "square", "triangle-up", "cross", "triangle-down")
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
        "labelPadding": 6,
        "labelSeparation": 6,
        "ticks": False,
        "titleFontWeight": "normal",
        "titlePadding": 10,
    },
    "legend": {
        **_LABELS,
        "gradientDirection": "horizontal",
        "gradientLength": 160,
        "gradientThickness": 10,
        "labelLimit": 300,
        "symbolDirection": "vertical",
        "symbolOpacity": 1,
        "titleFontWeight": "normal",
        "titleLimit": 300,
    },
}


def colour_of(cluster: int) -> str:
    return GREY if cluster == NOISE else COLOURS[cluster % len(COLOURS)]


def cluster_title(cluster: int, name: str) -> str:
    """What a tooltip calls a cluster, which may have no name."""
    return f"{cluster}: {short(name)}" if name else f"Cluster {cluster}"


def chart(title: str, caption: str, layers: list[Spec], height: int, **more: Any) -> Spec:
    """A whole chart. Its parameter `chosen` is the cluster to highlight, or null."""
    return {
        "title": {"text": title, "subtitle": textwrap.wrap(caption, 105, break_on_hyphens=False)},
        "description": title,
        "width": WIDTH,
        "height": height,
        "padding": 8,
        "config": _CONFIG,
        "layer": layers,
        **more,
        "params": [{"name": "chosen", "value": None}, *more.get("params", [])],
    }


def number(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", **more}


def colour(field: str = "cluster") -> Spec:
    """A mark's colour from its cluster number."""
    palette = json.dumps(COLOURS)
    return {"expr": f"datum.{field} < 0 ? '{GREY}' : {palette}[datum.{field} % {len(COLOURS)}]"}


def shape() -> Spec:
    """A point's shape, which changes each time that the colours start again."""
    turn = f"floor(max(datum.cluster, 0) / {len(COLOURS)}) % {len(_SHAPES)}"
    return {"expr": f"{json.dumps(_SHAPES)}[{turn}]"}


def highlight(opacity: float | str = 1, faded: float = 0.15) -> Spec:
    """A mark's opacity, which drops while another cluster is chosen."""
    return {"expr": f"chosen == null || chosen == datum.cluster ? {opacity} : {faded}"}


def tooltip(title: str, lines: Iterable[tuple[str, str]] = ()) -> Spec:
    """A heading and (label, value) lines. The heading and the values are expressions."""
    # Unseen spaces keep labels apart, and from being "title" or "image", which are special.
    entries = [
        f"{json.dumps(short(label).rstrip() + ' ' * place)}: {value}"
        for place, (label, value) in enumerate(lines, 1)
    ]
    return {"expr": "{" + ", ".join([f'"title": {title}', *entries]) + "}"}


def badges(
    data: Spec, encoding: Spec, radius: int, hidden: str = "false", **placing: Any
) -> list[Spec]:
    """Layers that show each datum's `cluster` number in a ring, with its `title` on hover.

    A ring is left empty where the expression `hidden` holds.
    """
    common = {"opacity": highlight(faded=0.3), "tooltip": tooltip("datum.title"), **placing}
    ring = {"type": "point", "size": 4 * radius**2, "fill": "#ffffffe8", "strokeWidth": radius / 4}
    digits = {"type": "text", "fontSize": radius + 1, "fontWeight": "bold", "dy": 0.5}
    digits["text"] = {"expr": f"{hidden} ? '' : datum.cluster"}
    return [
        {**data, "mark": {**ring, "stroke": colour(), **common}, "encoding": encoding},
        {**data, "mark": {**digits, **common}, "encoding": encoding},
    ]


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


def legend(titles: dict[int, str]) -> list[Spec]:
    """A layer that sets clusters' titles beside their colours, while no colour is used twice."""
    if max(titles) >= len(COLOURS):
        return []
    scale = {"domain": list(titles.values()), "range": [colour_of(cluster) for cluster in titles]}
    key = {"field": "title", "type": "nominal", "title": None, "scale": scale}
    return [{"data": {"values": []}, "mark": "circle", "encoding": {"color": key}}]
