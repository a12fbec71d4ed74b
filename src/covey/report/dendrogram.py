"""The dendrogram, lying on its side so that row names read across, with a cut that can move."""

import json
from collections.abc import Callable

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.words import count, short
from covey.report import style
from covey.report.style import Key, Spec

_MOST_ROWS = 80  # a tree of more rows is truncated
_TRUNCATED_LEAVES = 40
_MOST_LEAVES = 200
_LEAF_PIXELS = 14


def dendrogram(
    merges: Floats, labels: Ints, height: float, name_of: Callable[[int], str], key: Key
) -> Spec:
    """`labels` are the rows' clusters when the tree is cut at `height`.

    The colours always show those clusters, so that the key and the highlighting hold for any cut.
    """
    n, k = len(labels), len(np.unique(labels))
    leaves = n if n <= _MOST_ROWS else min(n, max(_TRUNCATED_LEAVES, min(k + 10, _MOST_LEAVES)))
    parents = _parents(merges, leaves)
    tips = [node for node in parents if node < 2 * n - leaves]
    names = [
        _leaf_name(name_of(tip)) if tip < n else count(int(merges[tip - n, 3]), key.row)
        for tip in tips
    ]

    # Under centroid linkage a merge can be lower than one before it; the line cuts at the higher.
    splits = np.maximum.accumulate(merges[:, 2])[n - leaves :].tolist()
    top = max(splits[-1], height) * 1.04 or 1.0
    floor = splits[0] * 0.999 if leaves < n else 0.0
    crossed = " + ".join(f"(cut < {split})" for split in splits)
    slider = {"input": "range", "name": "Cut at", "min": min(floor, height), "max": top}
    params = [
        {"name": "names", "value": names},
        {"name": "cut", "value": height, "bind": {**slider, "step": top / 1000}},
        {"name": "clusters", "expr": f"cut == {height} ? {k} : 1 + {crossed}"},
    ]
    caption = (
        f"{key.row.capitalize()}s that are alike join early, on the left. Each branch that the "
        f"dashed line crosses is a {key.group}. Drag the line, or its slider, to try another cut: "
        f"grey boxes then show its groups, and the colours still show the {count(k, key.group)}."
    )
    if leaves < n:
        caption += f" The {n:,} {key.row}s are gathered into {leaves} leaves."
    branches = _branches(merges, parents, tips, labels, k)
    layers = _layers(branches, leaves, top, height, key, k)
    title = f"How the {key.row}s merge"
    return style.chart(title, caption, layers, _LEAF_PIXELS * max(leaves, 6), params=params)


def _leaf_name(name: str) -> str:
    return short(name, 26 if name.isascii() else 16)


def _children(merges: Floats, node: int) -> list[int]:
    """The two nodes that merged into `node`, larger first."""
    n = len(merges) + 1
    pair = merges[node - n, :2].astype(int).tolist()
    return sorted(pair, key=lambda child: -merges[child - n, 3] if child >= n else -1)


def _parents(merges: Floats, leaves: int) -> dict[int, int]:
    """The parent of each node that is drawn, depth first. The root is its own parent."""
    root = 2 * len(merges)
    parents, waiting = {}, [(root, root)]
    while waiting:
        node, parent = waiting.pop()
        parents[node] = parent
        if root - node + 2 <= leaves:
            waiting += [(child, node) for child in _children(merges, node)[::-1]]
    return parents


def _branches(
    merges: Floats, parents: dict[int, int], tips: list[int], labels: Ints, k: int
) -> list[Spec]:
    """Each node with the line that leads from it to its parent."""
    n = len(labels)
    places = {tip: float(place) for place, tip in enumerate(tips)}
    spans = {tip: (place, place) for tip, place in places.items()}
    heights = dict.fromkeys(tips, 0.0)
    for node in sorted(parents.keys() - places.keys()):
        upper, lower = _children(merges, node)
        places[node] = (places[upper] + places[lower]) / 2
        spans[node] = (spans[upper][0], spans[lower][1])
        heights[node] = float(merges[node - n, 2])

    def cluster_of(node: int) -> int:
        if 2 * n - 1 - node < k:
            return NOISE  # it is above the cut
        while node >= n:
            node = _children(merges, node)[1]
        return int(labels[node])

    return [
        {
            "cluster": cluster_of(node),
            "low": heights[node],
            "high": heights[parent],
            "place": places[node],
            "joins": places[parent],
            "first": spans[node][0] - 0.4,
            "last": spans[node][1] + 0.4,
            "rows": int(merges[node - n, 3]) if node >= n else 1,
            # A cut into k clusters makes this node one of them if `joined` < k <= `whole`.
            "whole": n if node in tips else 2 * n - 1 - node,
            "joined": 2 * n - 1 - parent if parent != node else 0,
        }
        for node, parent in parents.items()
    ]


def _layers(
    branches: list[Spec], leaves: int, top: float, height: float, key: Key, k: int
) -> list[Spec]:
    across = {"title": "Distance at which groups merge", "tickCount": 5, "grid": False}
    across["labelExpr"] = style.formatted("datum.value", digits=6)
    names = {"values": list(range(leaves)), "labelExpr": "names[datum.value]", "title": None}
    x = style.number("low", scale={"domain": [0, top], "nice": False}, axis=across)
    y = style.number(
        "place",
        scale={"domain": [leaves - 0.5, -0.5], "nice": False, "zero": False},
        axis={**names, "grid": False, "labelOverlap": False, "labelColor": style.INK},
    )
    stem = {"x": x, "x2": {"field": "high"}, "y": y}
    fork = {"x": {**x, "field": "high"}, "y": y, "y2": {"field": "joins"}}
    rows = json.dumps(f" {key.row}s")
    tooltip = style.tooltip(
        f"datum.rows == 1 ? names[datum.place] : format(datum.rows, ',') + {rows}",
        [("Merges at", style.formatted("datum.high"))],
    )
    grey = {"type": "rule", "color": style.GREY, "strokeWidth": 1.2, "strokeCap": "square"}
    coloured = {**grey, "color": style.colour(key), "strokeWidth": 2, "opacity": style.highlight()}
    boxes = {
        "transform": [
            {"filter": f"clusters != {k} && datum.joined < clusters && clusters <= datum.whole"},
            {"calculate": "0", "as": "start"},
            {"calculate": "cut", "as": "end"},
        ],
        "mark": {"type": "rect", "color": style.RULE, "cornerRadius": 3},
        "encoding": {
            "x": {**x, "field": "start"},
            "x2": {"field": "end"},
            "y": {**y, "field": "first"},
            "y2": {"field": "last"},
        },
    }
    below_cut = [
        {"filter": "datum.cluster >= 0"},
        {"calculate": f"max(datum.low, min(datum.high, {height}))", "as": "end"},
    ]
    tree = [
        boxes,
        {"mark": grey, "encoding": stem},
        {"mark": grey, "encoding": fork},
        {
            "transform": below_cut,
            "mark": {**coloured, "tooltip": tooltip},
            "encoding": {**stem, "x2": {"field": "end"}},
        },
        {"transform": [{"filter": f"{k} <= datum.joined"}], "mark": coloured, "encoding": fork},
    ]
    return [{"data": {"values": branches}, "layer": tree}, _cut_line(x, top, key, k)]


def _cut_line(x: Spec, top: float, key: Key, k: int) -> Spec:
    words = f"clusters == {k} ? '{count(k, key.group)}' : 'Trial: -k ' + clusters"
    text = f"'◂ ' + ({words}) + ' at ' + {style.formatted('cut')} + ' ▸'"
    side = f"cut > {0.6 * top} ? 'right' : cut < {0.3 * top} ? 'left' : 'center'"
    label = {"text": {"expr": text}, "align": {"expr": side}, "y": -12, "fontWeight": "bold"}
    grip = {"type": "rule", "strokeWidth": 28, "opacity": 0, "cursor": "ew-resize"}
    return {
        "data": {"values": [{"grip": True}]},
        "transform": [{"calculate": "cut", "as": "low"}],
        "encoding": {"x": x},
        "layer": [
            {"mark": {"type": "rule", "color": style.INK, "strokeDash": [4, 3]}},
            {"mark": {"type": "text", "cursor": "ew-resize", **label}},
            {"mark": grip},
        ],
    }
