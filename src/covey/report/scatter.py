"""The scatter, on a plane or a map, coloured by cluster or shaded by fuzzy membership."""

import math
from typing import Any

import numpy as np

from covey.analysis.result import Axis, Scatter
from covey.core.arrays import NOISE, Floats
from covey.core.words import percent, short
from covey.report import style
from covey.report.axes import Scale, map_of, plane
from covey.report.style import Key, Spec
from covey.report.text import wrap

_HEIGHT = 420
_MOST_NUMBERS = 1000
_NARROW = 560  # pixels
_TITLE_LETTERS = 42, 100  # on each line of an axis's title, in a narrow chart and in a wide one
_LINE_HEIGHT = 15


def scatter(rows: Scatter, key: Key, ring_inner: bool = False, inner_factor: float = 1.2) -> Spec:
    data, group = _data(rows), key.group
    size = _point_size(len(data))
    middle = "centre" if rows.is_centred else f"most typical {key.row}"
    caption = f"Each point is one {key.row}, and each number marks a {group}'s {middle}."
    if (rows.labels == NOISE).any():
        caption += f" Grey points are noise: they belong to no {group}."
    marks = [_points(rows, key, style.highlight(0.85 if len(data) < 1000 else 0.6, 0.06))]
    params: list[Spec] = []

    if rows.outlier is not None and rows.outlier.any():
        caption += f" Diamonds mark outliers, which lie far outside their {group}."
        for position in np.flatnonzero(rows.outlier):
            data[position]["outlier"] = 1
        few = rows.outlier.sum() <= 30
        marks.append(_outline("datum.outlier", "diamond", 3 * size + 40, 1.1 if few else 0.3))
    if rows.inner is not None:
        caption += (
            f" Inner points are a {group}'s core: they lie within {inner_factor:g} times its "
            "average distance from the centre." + " They are ringed." * ring_inner
        )
        for position in np.flatnonzero(rows.inner):
            data[position]["inner"] = 1
        marks.append(_outline("ring && datum.inner", "circle", 2 * size, 0.6))
        checkbox = {"input": "checkbox", "name": "Ring inner points"}
        params.append({"name": "ring", "value": ring_inner, "bind": checkbox})

    title = f"The {group}s on a map" if rows.view == "map" else f"Where the {key.row}s lie"
    spec = style.chart(title, caption + _notes(rows, key), marks, _HEIGHT, params=params)
    return _finish(spec, rows, key, data)


def memberships(rows: Scatter, key: Key) -> Spec:
    assert rows.memberships is not None
    data, shares = _data(rows), rows.memberships
    k = shares.shape[1]
    for row, own, order in zip(data, shares, np.argsort(-shares, axis=1)[:, :3], strict=True):
        row["firmness"] = round(float(own.max() * k - 1) / max(k - 1, 1), 2)
        row["shares"] = ", ".join(f"{percent(own[cluster])} in {cluster}" for cluster in order)
    opacity = style.highlight("0.08 + 0.92 * datum.firmness", 0.04)
    points = _points(rows, key, opacity, ("Membership", "datum.shares"))
    caption = (
        f"Each {key.row} has the colour of its strongest {key.group}. The paler it is, the more "
        f"evenly it is shared between {key.group}s."
    )
    title = f"How firmly each {key.row} belongs"
    return _finish(style.chart(title, caption, [points], _HEIGHT), rows, key, data)


def _notes(rows: Scatter, key: Key) -> str:
    notes = {
        "components": " A principal component combines the columns so as to show the most on a "
        "flat page; its percentage is the share of all variation that it shows.",
        "layout": f" Similar {key.row}s are placed close together. The axes of this layout have "
        "no meaning, and nor have long distances.",
    }.get(rows.view, "")
    if rows.is_jittered:
        notes += " Points are spread out a little, so that equal ones can be seen."
    if any(np.isnan(axis.values).any() for axis in rows.axes if axis.kind != "category"):
        notes += f" An axis leaves out the {key.row}s that have no value on it."
    if len(rows.labels) < rows.total:
        notes += (
            f" A sample of {len(rows.labels):,} of the {rows.total:,} {key.row}s is drawn, with "
            f"extra ones from small {key.group}s."
        )
    return notes


def compact(values: Floats) -> Floats:
    """Values without the digits that no chart could show, which would double the page's size."""
    known = values[np.isfinite(values)]
    extent = float(np.ptp(known)) if len(known) else 0.0
    if not extent:
        return values
    return np.round(values.astype(np.float64), max(6 - int(np.floor(np.log10(extent))), 2))


def _listed(columns: list[Floats]) -> list[Any]:
    """Columns as a list of rows, with None for a missing value."""
    table = np.column_stack([compact(column) for column in columns])
    return np.where(np.isfinite(table), table, np.array(None)).tolist()


def _data(rows: Scatter) -> list[Spec]:
    values = _listed([axis.values for axis in rows.axes])
    return [
        {"name": short(name, 120), "cluster": label, "v": row}
        for name, label, row in zip(rows.row_names, rows.labels.tolist(), values, strict=True)
    ]


def _point_size(count: int) -> int:
    return round(min(80, max(14, 900 / math.sqrt(count))))


def _points(rows: Scatter, key: Key, opacity: Spec, *lines: tuple[str, str]) -> Spec:
    """Their tooltips give the two columns that are plotted, and a few that differ most."""
    columns = []
    first_column = 2 if rows.view in ("components", "layout") else 0
    for place, axis in list(enumerate(rows.axes))[first_column:]:
        value = f"datum.v[{place}]"
        text = (
            f"categories[{place}][{value}]"
            if axis.categories
            else style.formatted(value, axis.kind, 6)
        )
        text = f"(isValid({value}) ? {text} : 'missing')"
        if place not in rows.tooltip_axes:  # a line whose value is undefined is left out
            text = f"across == {place} || up == {place} ? {text} : datum.nothing"
        columns.append((axis.name, text))
    cluster = (key.group.capitalize(), "titles[datum.cluster + 1] || datum.cluster")
    return {
        "mark": {
            "type": "point",
            "filled": True,
            "size": _point_size(len(rows.labels)),
            "color": style.colour(key),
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


def _finish(spec: Spec, rows: Scatter, key: Key, data: list[Spec]) -> Spec:
    """Give a chart of marks its data, its centres, and a plane or a map to lie on."""
    axes, is_map = rows.axes, rows.view == "map"
    k = min(len(axes[0].centres), _MOST_NUMBERS)
    many = k > 15
    titles = [key.title(cluster) for cluster in range(NOISE, k)]
    centres = [
        {"cluster": cluster, "title": titles[cluster + 1], "v": values}
        for cluster, values in enumerate(_listed([axis.centres[:k] for axis in axes]))
    ]
    scales = [Scale.of(axis, rows.labels) for axis in axes]
    backdrop = (
        map_of(axes[0].values, axes[1].values)
        if is_map
        else plane(axes, scales, 2 * (rows.view == "layout"))
    )
    height = min(_HEIGHT, round(backdrop.aspect * style.WIDTH))
    marks = [{**layer, "encoding": backdrop.encoding} for layer in spec["layer"]]
    radius = 9 if many else 11
    covered = f"indexof({_covered(axes, scales, k, height, radius)}, datum.cluster) >= 0"
    covered += " && across == 0 && up == 1"
    # A number that would lie under another is moved or, among many, shown only when chosen.
    hidden = f"chosen != datum.cluster && {covered}" if many else "false"
    aside = {"expr": "0" if many else f"{covered} ? {2 * radius} : 0"}
    numbers = style.badges(key, backdrop.encoding, radius, hidden, yOffset=aside)
    names = [
        ""
        if rows.view == "layout" and axis in axes[:2]
        else short(axis.name, 120) + _ends(axis) + ("" if is_map else scale.note)
        for axis, scale in zip(axes, scales, strict=True)
    ]
    categories = [["another", *map(short, axis.categories)] for axis in axes]
    return {
        **spec,
        # On a phone, many clusters would crowd each other, so the chart scrolls sideways.
        "usermeta": {"aspect": backdrop.aspect, "leastWidth": style.WIDTH if many else 0},
        "height": height,
        **backdrop.properties,
        "datasets": {"rows": data},
        "layer": [
            *backdrop.layers,
            {"data": {"name": "rows"}, "transform": backdrop.transforms, "layer": marks},
            {"data": {"values": centres[::-1]}, "transform": backdrop.transforms, "layer": numbers},
            *(_axis_titles() if "x" in backdrop.encoding else []),
            *style.legend(key),
        ],
        "params": [
            {"name": "titles", "value": titles},
            {"name": "categories", "value": categories},
            {
                "name": "axes",
                "value": [[wrap(n, w) or [""] for w in _TITLE_LETTERS] for n in names],
            },
            *_axis_menus(rows),
            *backdrop.params,
            *spec["params"],
        ],
    }


def _ends(axis: Axis) -> str:
    if axis.kind != "scale":
        return ""
    lowest, highest = (short(axis.categories[end], 30) for end in (0, -1))
    return f" (1 = {lowest}, {len(axis.categories)} = {highest})"


def _covered(axes: list[Axis], scales: list[Scale], k: int, height: int, radius: int) -> list[int]:
    """The clusters whose number would lie under an earlier one's, on the first two axes."""
    x, y = (scale.positions(a.centres[:k]) for a, scale in zip(axes[:2], scales, strict=False))
    touching = np.hypot((x[:, None] - x) * style.WIDTH, (y[:, None] - y) * height) < 1.4 * radius
    is_drawn = np.ones(k, bool)
    for cluster in range(k):
        is_drawn[cluster] = not (touching[cluster, :cluster] & is_drawn[:cluster]).any()
    return np.flatnonzero(~is_drawn).tolist()


def _axis_menus(rows: Scatter) -> list[Spec]:
    offered = {
        place: axis.name.partition(":")[0] if rows.view == "components" and place < 2 else axis.name
        for place, axis in enumerate(rows.axes)
        if axis.kind != "category"
    }
    labels = [short(name, 120) for name in offered.values()]
    menu = {"input": "select", "options": list(offered), "labels": labels}
    has_choice = len(offered) > 2 and rows.view != "map"
    return [
        {"name": name, "value": place}
        | ({"bind": {**menu, "name": name.capitalize()}} if has_choice else {})
        for place, name in enumerate(("across", "up"))
    ]


def _axis_titles() -> list[Spec]:
    """Text marks, since an axis's own title cannot follow a parameter."""
    across, up = (f"axes[{name}][width < {_NARROW} ? 0 : 1]" for name in ("across", "up"))
    text = {"type": "text", "fontSize": 12, "lineHeight": _LINE_HEIGHT}
    below = {"x": {"expr": "width / 2"}, "y": "height", "dy": 34, "text": {"expr": across}}
    top = {"expr": f"3 - {_LINE_HEIGHT} * length({up})"}
    above = {"x": 0, "y": top, "align": "left", "text": {"expr": up}}
    return [{"data": {"values": [{}]}, "mark": {**text, **place}} for place in (below, above)]
