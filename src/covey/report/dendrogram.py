"""The dendrogram, lying on its side so that row names read across, with a cut that can move."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.words import count, short
from covey.report import style
from covey.report.style import Spec

# A tree of more rows than the first is drawn with the second as its number of leaves.
_MOST_ROWS, _TRUNCATED = 80, 40
_MOST_LEAVES = 200
_LEAF_PIXELS = 14


@dataclass(frozen=True)
class _Branch:
    """A node, on the way down from the root."""

    node: int
    # The larger half of a split keeps its colour, and the smaller takes a new one. So a branch
    # has a list of (number of clusters from which it holds, node that stands for the colour).
    colours: tuple[tuple[int, int], ...]
    parent: int


def dendrogram(merges: Floats, labels: Ints, height: float, name_of: Callable[[int], str]) -> Spec:
    """`labels` are the leaves' clusters when the tree is cut at `height`."""
    n, k = len(labels), len(np.unique(labels))
    leaves = n if n <= _MOST_ROWS else min(n, max(_TRUNCATED, min(k + 10, _MOST_LEAVES)))
    branches = _walk(merges, leaves)
    tips = [branch.node for branch in branches if branch.node < 2 * n - leaves]
    names = [
        short(name_of(tip), 32) if tip < n else count(int(merges[tip - n, 3]), "row")
        for tip in tips
    ]
    lines = _lines(merges, branches, tips, _colour_numbers(merges, branches, labels, k))

    # Under centroid linkage a merge can be lower than one before it; the line cuts at the higher.
    splits = np.maximum.accumulate(merges[:, 2])[n - leaves :].tolist()
    top = max(splits[-1], height) * 1.04 or 1.0
    floor = splits[0] * 0.999 if leaves < n else 0.0
    crossed = " + ".join(f"(cut < {split})" for split in splits)
    slider = {
        "input": "range",
        "name": "Cut at",
        "min": min(floor, height),
        "max": top,
        "step": top / 1000,
    }
    params = [
        {"name": "names", "value": names},
        {"name": "cut", "value": height, "bind": slider},
        {"name": "moved", "expr": f"cut != {height}"},
        {"name": "clusters", "expr": f"moved ? 1 + {crossed} : {k}"},
    ]
    caption = (
        "Rows that are alike join early, on the left. Each branch that the dashed line crosses "
        "is a cluster."
    )
    if leaves < n:
        caption += f" The {n:,} rows are gathered into {leaves} groups."
    layers = _layers(lines, leaves, top)
    return style.chart(
        "How the rows merge", caption, layers, _LEAF_PIXELS * max(leaves, 6), params=params
    )


def _halves(merges: Floats, node: int) -> list[int]:
    """The two nodes that merged into `node`, larger first."""
    n = len(merges) + 1
    pair = merges[node - n, :2].astype(int).tolist()
    return sorted(pair, key=lambda half: -merges[half - n, 3] if half >= n else -1)


def _walk(merges: Floats, leaves: int) -> list[_Branch]:
    """The nodes of the last merges and the leaves under them, each before its descendants."""
    root = 2 * len(merges)
    branches, waiting = [], [_Branch(root, ((1, root),), root)]
    while waiting:
        branches.append(branch := waiting.pop())
        clusters_once_split = root - branch.node + 2
        if clusters_once_split <= leaves:
            larger, smaller = _halves(merges, branch.node)
            renewed = (*branch.colours, (clusters_once_split, smaller))
            waiting.append(_Branch(smaller, renewed, branch.node))
            waiting.append(_Branch(larger, branch.colours, branch.node))
    return branches


def _colour_numbers(
    merges: Floats, branches: list[_Branch], labels: Ints, k: int
) -> dict[int, int]:
    """For each node that stands for a colour: its cluster at the given cut, or a later number."""
    numbers = {}
    for clusters, node in {branch.colours[-1] for branch in branches}:
        row = node
        while clusters <= k and row >= len(labels):
            row = _halves(merges, row)[0]
        numbers[node] = int(labels[row]) if clusters <= k else clusters - 1
    return numbers


def _lines(
    merges: Floats, branches: list[_Branch], tips: list[int], numbers: dict[int, int]
) -> list[Spec]:
    """Each branch once for each colour that it can take, with the cuts at which it does."""
    n = len(merges) + 1
    places = {tip: float(place) for place, tip in enumerate(tips)}
    heights = dict.fromkeys(tips, 0.0)
    for node in sorted(branch.node for branch in branches if branch.node not in places):
        places[node] = sum(places[half] for half in _halves(merges, node)) / 2
        heights[node] = float(merges[node - n, 2])

    lines = []
    for branch in branches[1:]:
        ends = [start for start, _ in branch.colours[1:]] + [n + 1]
        for (start, node), end in zip(branch.colours, ends, strict=True):
            lines.append(
                {
                    "cluster": numbers[node],
                    "from": start,
                    "until": end,
                    "low": heights[branch.node],
                    "high": heights[branch.parent],
                    "place": places[branch.node],
                    "joins": places[branch.parent],
                    "rows": int(merges[branch.node - n, 3]) if branch.node >= n else 1,
                    # With more clusters than this, the node or its parent is above the cut.
                    "whole": n if branch.node in tips else 2 * n - 1 - branch.node,
                    "joined": 2 * n - 1 - branch.parent,
                }
            )
    return lines


def _layers(lines: list[Spec], leaves: int, top: float) -> list[Spec]:
    across = {"title": "Distance at which groups merge", "tickCount": 6, "grid": False}
    names = {"values": list(range(leaves)), "labelExpr": "names[datum.value]", "labelLimit": 140}
    x = style.number("low", scale={"domain": [0, top], "nice": False}, axis=across)
    y = style.number(
        "place",
        scale={"domain": [leaves - 0.5, -0.5], "nice": False, "zero": False},
        axis={
            **names,
            "title": None,
            "grid": False,
            "labelOverlap": False,
            "labelColor": style.INK,
        },
    )
    stem = {"x": x, "x2": {"field": "high"}, "y": y}
    fork = {"x": {**x, "field": "high"}, "y": y, "y2": {"field": "joins"}}
    hover = style.tooltip(
        "datum.rows == 1 ? names[datum.place] : format(datum.rows, ',') + ' rows'",
        [("Merges at", "format(datum.high, ',.3~g')")],
    )
    grey = {"type": "rule", "color": style.GREY, "strokeWidth": 1.2, "strokeCap": "square"}
    faded = {"expr": f"moved ? 1 : {style.highlight()['expr']}"}
    coloured = {
        **grey,
        "color": style.colour(),
        "strokeWidth": 2,
        "opacity": faded,
        "tooltip": hover,
    }
    below_cut = [
        {"filter": "clusters <= datum.whole"},
        {"calculate": "max(datum.low, min(datum.high, cut))", "as": "end"},
    ]
    tree = {
        "data": {"values": lines},
        "transform": [{"filter": "datum.from <= clusters && clusters < datum.until"}],
        "layer": [
            {"mark": grey, "encoding": stem},
            {"mark": grey, "encoding": fork},
            {
                "transform": below_cut,
                "mark": coloured,
                "encoding": {**stem, "x2": {"field": "end"}},
            },
            {
                "transform": [{"filter": "clusters <= datum.joined"}],
                "mark": coloured,
                "encoding": fork,
            },
        ],
    }
    return [tree, _cut_line(x, top)]


def _cut_line(x: Spec, top: float) -> Spec:
    words = "clusters + (clusters == 1 ? ' cluster' : ' clusters') + ' at ' + format(cut, ',.3~g')"
    side = f"cut > {0.7 * top} ? 'right' : cut < {0.3 * top} ? 'left' : 'center'"
    label = {"text": {"expr": words}, "align": {"expr": side}, "y": -12, "fontWeight": "bold"}
    grip = {"type": "rule", "strokeWidth": 28, "opacity": 0, "cursor": "ew-resize"}
    return {
        "data": {"values": [{"grip": True}]},
        "transform": [{"calculate": "cut", "as": "low"}],
        "encoding": {"x": x},
        "layer": [
            {"mark": {"type": "rule", "color": style.INK, "strokeDash": [4, 3]}},
            {"mark": {"type": "text", **label}},
            {"mark": grip},
        ],
    }
