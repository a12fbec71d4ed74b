"""The silhouette plot: each cluster's rows in descending order, and their mean."""

import numpy as np

from covey.analysis.result import MOST_BANDS, SilhouetteBand
from covey.core.arrays import Floats
from covey.core.words import percent
from covey.report import style
from covey.report.style import Key, Spec

# Pixels: the height divided among the bands by their sizes, the thinnest band, and their spacing.
_SHARED, _THINNEST, _SPACE = 260, 12, 5


def silhouette(
    bands: list[SilhouetteBand], mean: float, error: float, key: Key, k: int, covered: float
) -> Spec:
    """`error` is an estimated mean's, and `covered` is the share of rows that are not noise."""
    steps: list[Spec] = []
    boxes = []
    top, rows = 0, sum(band.rows for band in bands)
    for band in bands:
        thickness = max(_THINNEST, round(_SHARED * band.rows / rows))
        box = {"cluster": band.cluster, "size": band.rows, "mean": round(band.mean, 3)}
        boxes.append({**box, "title": key.title(band.cluster), "y": top, "y2": top + thickness})
        steps += _steps(band.descending, band.cluster, top, thickness)
        top += thickness + _SPACE

    y = style.number("y", scale={"domain": [top, 0], "nice": False}, axis=None)
    least = min(-0.1, float(np.floor(min(band.descending[-1] for band in bands) * 10) / 10))
    x = style.number(
        "score",
        scale={"domain": [least, 1], "nice": False},
        axis={"title": "Silhouette", "tickCount": 6},
        stack=None,
    )
    area = {"type": "area", "orient": "horizontal", "interpolate": "step-before"}
    lines = [
        (f"{key.row.capitalize()}s", "format(datum.size, ',')"),
        ("Mean silhouette", "format(datum.mean, '.2f')"),
    ]
    label = {"type": "text", "x": -8, "align": "right", "text": {"expr": "datum.cluster"}}
    layers: list[Spec] = [
        {
            "data": {"values": steps},
            "mark": {**area, "color": style.colour(key), "opacity": style.highlight()},
            "encoding": {"x": x, "y": y, "detail": {"field": "cluster"}},
        },
        {
            "data": {"values": boxes},
            "transform": [{"calculate": "(datum.y + datum.y2) / 2", "as": "y"}],
            "mark": {**label, "fontWeight": "bold"},
            "encoding": {"y": y},
        },
        *style.marker("x", mean, f"mean {describe_score(mean, error)}"),
        {
            "data": {"values": boxes},
            "mark": {"type": "rect", "opacity": 0, "tooltip": style.tooltip("datum.title", lines)},
            "encoding": {"y": y, "y2": {"field": "y2"}},
        },
    ]
    caption = _caption(key, covered, error > 0)
    if k > MOST_BANDS:
        caption += f" The first {MOST_BANDS} of {k:,} {key.group}s are drawn."
    return style.chart(f"How well each {key.row} fits its {key.group}", caption, layers, top)


def describe_score(mean: float, error: float) -> str:
    return f"{mean:.2f} ± {max(error, 0.01):.2f} (estimate)" if error else f"{mean:.2f}"


def _steps(descending: Floats, cluster: int, top: int, thickness: int) -> list[Spec]:
    """The outline of one band: a step for each row, or for each pixel if those are fewer."""
    count = min(len(descending), thickness)
    picked = descending[np.linspace(0, len(descending) - 1, count).round().astype(int)]
    scores = np.append(picked, picked[-1]).round(3).tolist()
    edges = np.linspace(top, top + thickness, count + 1).round(2).tolist()
    return [{"cluster": cluster, "score": x, "y": y} for x, y in zip(scores, edges, strict=True)]


def _caption(key: Key, covered: float, is_estimate: bool) -> str:
    group, row = key.group, key.row
    caption = (
        f"Each band is a {group}, with its best-fitting {row}s at the top. With a silhouette near "
        f"1, the {row} is well inside its {group}; near 0, on a border; below 0, closer to another "
        f"{group}. This measure favours round {group}s."
    )
    if is_estimate:
        caption += " This is an estimate from a sample; ± gives its standard error."
    if covered < 1:
        caption += f" Noise is left out, so it covers {percent(covered)} of the {row}s."
    return caption
