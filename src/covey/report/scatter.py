"""The scatter, as a plane or a map, coloured by cluster or shaded by fuzzy membership."""

import json
import math
from typing import Any

import numpy as np

from covey.core.arrays import NOISE, Floats
from covey.core.words import percent, short
from covey.report import maps, style
from covey.report.cloud import Axis, Cloud, compact
from covey.report.style import Spec

_HEIGHT = 420
_NUMBER_PIXELS = 12
_TOOLTIP_COLUMNS = 8


def scatter(cloud: Cloud, ring_inner: bool = False) -> Spec:
    axes = _axes(cloud)
    rows = _rows(cloud, axes)
    size = _point_size(len(rows))
    caption = f"Each point is a row, and each number marks a cluster's {cloud.centre_word}."
    if (cloud.labels == NOISE).any():
        caption += " Grey points are noise: they belong to no cluster."
    marks = [_points(cloud, axes, style.highlight(0.85 if len(rows) < 1000 else 0.6, 0.06))]
    params: list[Spec] = []

    if cloud.outlier is not None and cloud.outlier.any():
        caption += " Diamonds mark outliers, far outside their cluster."
        for position in np.flatnonzero(cloud.outlier):
            rows[position]["outlier"] = 1
        few = cloud.outlier.sum() <= 30
        marks.append(_outline("datum.outlier", "diamond", 3 * size + 40, 1.1 if few else 0.4))
    if cloud.inner is not None:
        caption += " Rings mark inner points, close to their centre." if ring_inner else ""
        for position in np.flatnonzero(cloud.inner):
            rows[position]["inner"] = 1
        marks.append(_outline("ring && datum.inner", "circle", 2 * size, 0.6))
        checkbox = {"input": "checkbox", "name": "Ring inner points"}
        params.append({"name": "ring", "value": ring_inner, "bind": checkbox})

    title = "The clusters on a map" if cloud.geo else "Where the rows lie"
    spec = style.chart(title, caption + _notes(cloud), marks, _HEIGHT, params=params)
    return _finish(spec, cloud, axes, rows)


def memberships(cloud: Cloud, shares: Floats) -> Spec:
    """`shares` holds the memberships of the rows shown."""
    axes = _axes(cloud)
    rows = _rows(cloud, axes)
    k = shares.shape[1]
    for row, own, order in zip(rows, shares, np.argsort(-shares, axis=1)[:, :3], strict=True):
        row["firmness"] = round(float(own.max() * k - 1) / max(k - 1, 1), 2)
        row["shares"] = ", ".join(f"{percent(own[cluster])} in {cluster}" for cluster in order)
    opacity = style.highlight("0.08 + 0.92 * datum.firmness", 0.04)
    points = _points(cloud, axes, opacity, ("Membership", "datum.shares"))
    caption = (
        "Each row has the colour of its strongest cluster. The paler it is, the more evenly it "
        "is shared between clusters."
    )
    spec = style.chart("How firmly each row belongs", caption + _notes(cloud), [points], _HEIGHT)
    return _finish(spec, cloud, axes, rows)


def _axes(cloud: Cloud) -> list[Axis]:
    """Every axis on offer. The first runs across, and the second up."""
    if cloud.geo:
        return cloud.columns[::-1]
    axes = cloud.blends + cloud.columns
    if len(axes) == 1:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(cloud.labels))
        numbers = np.arange(len(axes[0].centres), dtype=float)
        axes.append(
            Axis("Cluster (rows are spread out to be seen)", cloud.labels + jitter, numbers)
        )
    return axes


def _notes(cloud: Cloud) -> str:
    notes = ""
    if cloud.blends:
        notes += (
            " A blend combines columns so as to show the most on a flat page (a principal "
            "component); its percentage is the share of all variation that it shows."
        )
    if any(np.isnan(axis.values).any() for axis in cloud.columns):
        notes += " A row with a gap in a column is not drawn on that column's axis."
    if len(cloud.labels) < cloud.total:
        notes += (
            f" A sample of {len(cloud.labels):,} of the {cloud.total:,} rows is drawn, with "
            "extra rows from small clusters."
        )
    return notes


def _listed(columns: list[Floats]) -> list[Any]:
    """Columns as a list of rows, with gaps as None."""
    table = np.column_stack([compact(column) for column in columns])
    return np.where(np.isfinite(table), table, np.array(None)).tolist()


def _rows(cloud: Cloud, axes: list[Axis]) -> list[Spec]:
    values = _listed([axis.values for axis in axes])
    return [
        {"name": short(name), "cluster": label, "v": row}
        for name, label, row in zip(cloud.row_names, cloud.labels.tolist(), values, strict=True)
    ]


def _point_size(count: int) -> int:
    return round(min(80, max(14, 900 / math.sqrt(count))))


def _points(cloud: Cloud, axes: list[Axis], opacity: Spec, *lines: tuple[str, str]) -> Spec:
    columns = [
        (axis.name, f"isValid(datum.v[{i}]) ? format(datum.v[{i}], ',') : 'missing'")
        for i, axis in enumerate(axes)
        if axis in cloud.columns[:_TOOLTIP_COLUMNS]
    ]
    cluster = ("Cluster", "titles[datum.cluster + 1] || datum.cluster")
    return {
        "mark": {
            "type": "point",
            "filled": True,
            "size": _point_size(len(cloud.labels)),
            "color": style.colour(),
            "shape": style.shape(),
            "opacity": opacity,
            "tooltip": style.tooltip("datum.name", [cluster, *lines, *columns]),
        }
    }


def _outline(test: str, shape: str, size: int, stroke: float) -> Spec:
    mark = {
        "type": "point",
        "shape": shape,
        "size": size,
        "fill": None,  # even a transparent one would keep the pointer from the row beneath
        "stroke": style.INK,
        "strokeWidth": stroke,
        "opacity": style.highlight(0.75, 0.04),
    }
    return {"transform": [{"filter": test}], "mark": mark}


def _finish(spec: Spec, cloud: Cloud, axes: list[Axis], rows: list[Spec]) -> Spec:
    """Give a chart of marks its data, its centres, and a plane or a map to lie on."""
    k = min(len(axes[0].centres), style.MOST_CLUSTERS)
    many = k > 15
    given = cloud.cluster_names or [""] * k
    titles = ["Noise", *(style.cluster_title(cluster, given[cluster]) for cluster in range(k))]
    centres = [
        {"cluster": cluster, "title": titles[cluster + 1], "v": values}
        for cluster, values in enumerate(_listed([axis.centres[:k] for axis in axes]))
    ]
    ground = maps.ground(axes[0].values, axes[1].values) if cloud.geo else _plane(axes)
    place = [
        {"calculate": "datum.v[across]", "as": "x"},
        {"calculate": "datum.v[up]", "as": "y"},
    ]
    marks = [{**layer, "encoding": ground.encoding} for layer in spec["layer"]]
    covered = f"indexof({_covered(axes, k)}, datum.cluster) >= 0 && across == 0 && up == 1"
    hidden = f"(chosen == null ? {covered} : chosen != datum.cluster)"
    numbers = style.badges({}, ground.encoding, 9 if many else 11, hidden)
    names = [short(axis.name, 120) for axis in axes]
    blends = len(cloud.blends)
    return {
        **spec,
        # On a phone, many clusters would crowd each other, so the chart scrolls sideways.
        "usermeta": {"aspect": ground.aspect, "leastWidth": style.WIDTH if many else 0},
        "height": min(_HEIGHT, round(ground.aspect * style.WIDTH)),
        **ground.properties,
        "datasets": {"rows": rows},
        "layer": [
            *ground.layers,
            {"data": {"name": "rows"}, "transform": place, "layer": marks},
            {"data": {"values": centres[::-1]}, "transform": place, "layer": numbers},
            *(_axis_titles() if "x" in ground.encoding else []),
            *(style.legend(dict(enumerate(titles[1:]))) if cloud.cluster_names else []),
        ],
        "params": [
            {"name": "titles", "value": titles},
            {"name": "axes", "value": names},
            *_axis_choices([name.partition(":")[0] for name in names[:blends]] + names[blends:]),
            *spec["params"],
        ],
    }


def _plane(axes: list[Axis]) -> maps.Ground:
    spans = json.dumps([_span(axis) for axis in axes])
    return maps.plane(f"{spans}[across]", f"{spans}[up]")


def _span(axis: Axis) -> list[float]:
    """The ends of an axis, with room for the marks at its extremes."""
    values = np.append(axis.values, axis.centres)
    known = values[np.isfinite(values)]
    least, most = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    margin = 0.045 * (most - least or abs(most) or 1)
    return [least - margin, most + margin]


def _covered(axes: list[Axis], k: int) -> list[int]:
    """The clusters whose number would lie under an earlier one's, on the first two axes."""
    across, up = (
        np.abs(axis.centres[:k, None] - axis.centres[:k]) / np.ptp(_span(axis)) for axis in axes[:2]
    )
    touching = (across * style.WIDTH < _NUMBER_PIXELS) & (up * _HEIGHT < _NUMBER_PIXELS)
    return np.flatnonzero(np.tril(touching, -1).any(axis=1)).tolist()


def _axis_choices(names: list[str]) -> list[Spec]:
    menu = {"input": "select", "options": list(range(len(names))), "labels": names}
    return [
        {"name": name, "value": value}
        | ({"bind": {**menu, "name": name.capitalize()}} if len(names) > 2 else {})
        for value, name in enumerate(("across", "up"))
    ]


def _axis_titles() -> list[Spec]:
    """Text marks, since an axis's own title cannot follow a parameter."""
    text = {"type": "text", "fontSize": 12, "limit": {"expr": "width"}}
    below = {"x": "width", "y": "height", "dy": 34, "align": "right"}
    above = {"x": 0, "y": -12, "align": "left"}
    return [
        {"data": {"values": [{}]}, "mark": {**text, **place, "text": {"expr": words}}}
        for place, words in ((below, "axes[across] + ' →'"), (above, "'↑ ' + axes[up]"))
    ]
