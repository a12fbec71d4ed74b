"""The curves behind a choice: the two elbows for k, and the k-distances for DBSCAN's eps."""

from typing import TYPE_CHECKING

import numpy as np

from covey.core.arrays import Floats
from covey.core.words import amount, count, percent
from covey.report import style
from covey.report.style import Spec

if TYPE_CHECKING:
    from covey.measures.choose_k import KChoice

_HEIGHT = 240
_CURVE_POINTS = 300
_PLAIN_NUMBER = "format(datum.value, ',.6~g')"


def elbows(choice: "KChoice", k: int) -> tuple[Spec, Spec]:
    """The within-cluster sum of squares and the share explained, with `k` marked on both."""
    steps: list[Spec] = [
        {
            "k": int(step),
            "within": float(within),
            "explained": float(explained),
            "silhouette": f"{silhouette:.2f}" if step > 1 else "none",
        }
        for step, within, explained, silhouette in zip(
            choice.ks, choice.within, choice.explained, choice.silhouettes, strict=True
        )
    ]
    within_axis = {"title": "Within-cluster sum of squares", "labelExpr": _PLAIN_NUMBER}
    within = style.chart(
        "Spread left inside the clusters",
        "Past the bend, another cluster gains little.",
        _curve(steps, style.number("within", axis={**within_axis, "tickCount": 5}), k),
        _HEIGHT,
    )
    share_axis = {"title": "Share explained", "format": "%", "tickCount": 5}
    share = style.number("explained", scale={"domain": [0, 1]}, axis=share_axis)
    threshold = percent(choice.threshold)
    enough = [step["k"] for step in steps if step["explained"] >= choice.threshold]
    explained = style.chart(
        "Share of the variation explained",
        f"It takes {count(enough[0], 'cluster')} to explain {threshold}."
        if enough
        else f"No number of clusters up to {steps[-1]['k']} explains {threshold}.",
        _curve(steps, share, k) + style.marker("y", choice.threshold, threshold),
        _HEIGHT,
    )
    return within, explained


def _curve(steps: list[Spec], y: Spec, k: int) -> list[Spec]:
    axis = {"title": "Number of clusters (k)", "grid": False, "tickMinStep": 1, "format": "d"}
    x = style.number("k", axis=axis, scale={"zero": False, "nice": False, "padding": 10})
    curve = {"data": {"values": steps}, "encoding": {"x": x, "y": y}}
    chosen = {**curve, "transform": [{"filter": f"datum.k == {k}"}]}
    lines = [
        ("Sum of squares", "format(datum.within, ',.4~g')"),
        ("Explained", "format(datum.explained, '.1%')"),
        ("Silhouette", "datum.silhouette"),
    ]
    target = {"size": 500, "opacity": 0, "tooltip": style.tooltip("'k = ' + datum.k", lines)}
    return [
        *style.marker("x", k, f"k = {k}"),
        {**curve, "mark": {"type": "line", "color": style.MUTED, "strokeWidth": 1.5}},
        {**curve, "mark": {"type": "circle", "color": style.MUTED, "size": 24, "opacity": 1}},
        {**chosen, "mark": {"type": "circle", "color": style.INK, "size": 130, "opacity": 1}},
        {**curve, "mark": {"type": "circle", **target}},
    ]


def k_distance(distances: Floats, min_samples: int, eps: float, unit: str = "") -> Spec:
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
        "format(datum.share, '.1%') + ' of rows'", [("Within", "format(datum.distance, ',.3~g')")]
    )
    return style.chart(
        "How crowded each row is",
        f"The distance within which a row finds {count(min_samples, 'row')}, itself included. "
        "Rows under the line form the cores of clusters. A good eps lies near the bend.",
        [
            {**curve, "mark": {"type": "line", "color": style.MUTED}},
            *style.marker("y", eps, f"eps = {amount(eps)} {unit}".strip()),
            {**curve, "mark": {"type": "circle", "size": 300, "opacity": 0, "tooltip": hover}},
        ],
        _HEIGHT,
    )
