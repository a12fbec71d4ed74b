"""Line charts: each cluster along ordered columns, the elbows for k, and DBSCAN's k-distances."""

from typing import TYPE_CHECKING

import numpy as np

from covey.analysis.profiles.formats import format_values
from covey.analysis.result import Curve, ProfileTable
from covey.core.arrays import Floats
from covey.core.words import amount, count, percent, short
from covey.report import style
from covey.report.style import Key, Spec

if TYPE_CHECKING:
    from covey.measures.choose_k import KChoice

_HEIGHT = 240
_CURVE_POINTS = 300
_MOST_MARKED_POINTS = 1500
_PLAIN_NUMBER = style.formatted("datum.value", digits=6)


def cluster_curves(table: ProfileTable, curve: Curve, key: Key) -> Spec:
    """Each cluster's averages along ordered columns, with the overall average dashed."""
    k = min(table.values.shape[1], style.MOST_CLUSTERS)
    every = 1 + len(curve.lines) // _CURVE_POINTS
    lines, kind = curve.lines[::every], table.lines[curve.lines[0]].kind
    points = []
    for step, line in enumerate(lines):
        values = [table.overall[line], *table.values[line, :k]]
        for cluster, (value, text) in enumerate(
            zip(values, format_values(values, kind), strict=True), -1
        ):
            if not np.isnan(value):
                points.append({"cluster": cluster, "step": step, "y": float(value), "text": text})
    across = {
        "title": None,
        "grid": False,
        "values": list(range(len(lines))),
        "labelExpr": "steps[datum.value]",
        "labelOverlap": "parity",
        "labelSeparation": 12,
    }
    up = {"title": "Average share" if kind == "share" else "Average", "tickCount": 5}
    up |= {"format": "~%"} if kind == "share" else {"labelExpr": _PLAIN_NUMBER}
    encoding = {
        "x": style.number("step", axis=across, scale={"nice": False, "padding": 8}),
        "y": style.number("y", axis=up, scale={"zero": False}),
        "detail": {"field": "cluster"},
    }
    own = {"color": style.colour(key), "opacity": style.highlight(faded=0.12)}
    tip = style.tooltip(
        "titles[datum.cluster]", [("At", "steps[datum.step]"), ("Average", "datum.text")]
    )
    overall = {"type": "line", "color": style.INK, "strokeWidth": 1.2, "strokeDash": [4, 3]}
    marks = [("<", overall), (">=", {"type": "line", "strokeWidth": 2.2, **own})]
    if len(points) <= _MOST_MARKED_POINTS:
        marks.append((">=", {"type": "circle", "size": 22, "tooltip": tip, **own}))
    layers = [
        {"transform": [{"filter": f"datum.cluster {test} 0"}], "mark": mark, "encoding": encoding}
        for test, mark in marks
    ]
    subject = f"{curve.title} {curve.steps[0]} to {curve.steps[-1]}".strip()
    params = [
        {"name": "steps", "value": [short(step, 24) for step in curve.steps[::every]]},
        {"name": "titles", "value": [key.title(cluster) for cluster in range(k)]},
    ]
    caption = f"Each line is a {key.group}'s average. The dashed one is the overall average."
    return style.chart(
        f"The curves: {subject}", caption, layers, 300, data={"values": points}, params=params
    )


def elbows(choice: "KChoice", k: int, key: Key) -> tuple[Spec, Spec]:
    """The within-cluster sum of squares and the share explained, with `k` marked on both."""
    curves = zip(choice.ks.tolist(), choice.within.tolist(), choice.explained.tolist(), strict=True)
    steps: list[Spec] = [
        {"k": n, "within": within, "explained": share} for n, within, share in curves
    ]
    within_axis = {"title": f"Within-{key.group} sum of squares", "labelExpr": _PLAIN_NUMBER}
    within = style.chart(
        f"Spread left inside the {key.group}s",
        f"Past the bend, another {key.group} gains little.",
        _curve(steps, style.number("within", axis={**within_axis, "tickCount": 5}), k, key),
        _HEIGHT,
    )
    share_axis = {"title": "Share explained", "format": "%", "tickCount": 5}
    share = style.number("explained", scale={"domain": [0, 1]}, axis=share_axis)
    threshold = percent(choice.threshold)
    enough = [step["k"] for step in steps if step["explained"] >= choice.threshold]
    explained = style.chart(
        "Share of the variation explained",
        f"It takes {count(enough[0], key.group)} to explain {threshold}."
        if enough
        else f"No number of {key.group}s up to {steps[-1]['k']} explains {threshold}.",
        _curve(steps, share, k, key) + style.marker("y", choice.threshold, threshold),
        _HEIGHT,
    )
    return within, explained


def _curve(steps: list[Spec], y: Spec, k: int, key: Key) -> list[Spec]:
    axis = {"title": f"Number of {key.group}s (k)", "grid": False, "tickMinStep": 1, "format": "d"}
    x = style.number("k", axis=axis, scale={"zero": False, "nice": False, "padding": 10})
    curve = {"data": {"values": steps}, "encoding": {"x": x, "y": y}}
    chosen = {**curve, "transform": [{"filter": f"datum.k == {k}"}]}
    lines = [
        ("Sum of squares", style.formatted("datum.within")),
        ("Explained", "format(datum.explained, '.1%')"),
    ]
    target = {"size": 500, "opacity": 0, "tooltip": style.tooltip("'k = ' + datum.k", lines)}
    return [
        *style.marker("x", k, f"k = {k}"),
        {**curve, "mark": {"type": "line", "color": style.MUTED, "strokeWidth": 1.5}},
        {**curve, "mark": {"type": "circle", "color": style.MUTED, "size": 24, "opacity": 1}},
        {**chosen, "mark": {"type": "circle", "color": style.INK, "size": 130, "opacity": 1}},
        {**curve, "mark": {"type": "circle", **target}},
    ]


def k_distance(distances: Floats, min_samples: int, eps: float, key: Key, unit: str = "") -> Spec:
    """`distances` ascend: each row's distance to its `min_samples`-th nearest, itself included."""
    # Even steps along both axes keep the steep end of the curve, where the few noise rows are.
    by_rank = np.linspace(0, len(distances) - 1, _CURVE_POINTS).astype(int)
    by_height = np.searchsorted(distances, np.linspace(distances[0], distances[-1], _CURVE_POINTS))
    steps = [
        {"share": (rank + 1) / len(distances), "distance": float(distances[rank])}
        for rank in np.union1d(by_rank, by_height).tolist()
    ]
    across = {
        "title": "Rows, from the most crowded to the most remote",
        "format": "%",
        "tickCount": 5,
    }
    up = {"title": f"Distance{unit and f' ({unit})'}", "labelExpr": _PLAIN_NUMBER, "tickCount": 5}
    curve = {
        "data": {"values": steps},
        "encoding": {
            "x": style.number("share", axis=across),
            "y": style.number("distance", axis=up),
        },
    }
    hover = style.tooltip(
        "format(datum.share, '.1%') + ' of rows'", [("Within", style.formatted("datum.distance"))]
    )
    return style.chart(
        "How crowded each row is",
        f"The distance within which a row finds {count(min_samples, 'row')}, itself included. "
        f"Rows under the line form the cores of {key.group}s. A good eps lies near the bend.",
        [
            {**curve, "mark": {"type": "line", "color": style.MUTED}},
            *style.marker("y", eps, f"eps = {amount(eps)} {unit}".strip()),
            {**curve, "mark": {"type": "circle", "size": 300, "opacity": 0, "tooltip": hover}},
        ],
        _HEIGHT,
    )
