"""The silhouette plot: each cluster's rows in descending order, and their mean."""

from collections.abc import Sequence

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.words import percent
from covey.report import style
from covey.report.style import Spec

# In pixels: what the bands share by size, the least that one gets, and the gap between two.
_SHARED, _THINNEST, _GAP = 260, 12, 5


def silhouette(
    values: Floats, labels: Ints, mean: float, error: float = 0.0, names: Sequence[str] = ()
) -> Spec:
    """`values` are NaN for rows that were not measured. `error` is an estimated mean's."""
    sizes = np.bincount(labels + 1)[1:]
    scored = ~np.isnan(values)
    scores, owners = values[scored], labels[scored]
    steps: list[Spec] = []
    bands = []
    top = 0
    for cluster, size in enumerate(sizes[: style.MOST_CLUSTERS].tolist()):
        own = np.sort(scores[owners == cluster])[::-1]
        if not len(own):
            continue
        thickness = max(_THINNEST, round(_SHARED * size / sizes.sum()))
        title = style.cluster_title(cluster, names[cluster] if names else "")
        band = {"cluster": cluster, "size": size, "mean": round(float(own.mean()), 3)}
        bands.append({**band, "title": title, "y": top, "y2": top + thickness})
        steps += _steps(own, cluster, top, thickness)
        top += thickness + _GAP

    y = style.number("y", scale={"domain": [top, 0], "nice": False}, axis=None)
    least = min(-0.1, float(np.floor(scores.min() * 10) / 10))
    x = style.number(
        "score",
        scale={"domain": [least, 1], "nice": False},
        axis={"title": "Silhouette", "tickCount": 6},
        stack=None,
    )
    area = {"type": "area", "orient": "horizontal", "interpolate": "step-before"}
    lines = [("Rows", "format(datum.size, ',')"), ("Mean silhouette", "format(datum.mean, '.2f')")]
    label = {"type": "text", "x": -8, "align": "right", "text": {"expr": "datum.cluster"}}
    layers: list[Spec] = [
        {
            "data": {"values": steps},
            "mark": {**area, "color": style.colour(), "opacity": style.highlight()},
            "encoding": {"x": x, "y": y, "detail": {"field": "cluster"}},
        },
        {
            "data": {"values": bands},
            "transform": [{"calculate": "(datum.y + datum.y2) / 2", "as": "y"}],
            "mark": {**label, "fontWeight": "bold"},
            "encoding": {"y": y},
        },
        *style.marker("x", mean, f"mean {describe_score(mean, error)}"),
        {
            "data": {"values": bands},
            "mark": {"type": "rect", "opacity": 0, "tooltip": style.tooltip("datum.title", lines)},
            "encoding": {"y": y, "y2": {"field": "y2"}},
        },
    ]
    caption = _caption(sizes, len(labels), error > 0)
    return style.chart("How well each row fits its cluster", caption, layers, top)


def describe_score(mean: float, error: float) -> str:
    return f"{mean:.2f} ± {max(error, 0.001):.3f} (estimate)" if error else f"{mean:.2f}"


def _steps(descending: Floats, cluster: int, top: int, thickness: int) -> list[Spec]:
    """The outline of one band: a step for each row, or for each pixel if those are fewer."""
    count = min(len(descending), thickness)
    picked = descending[np.linspace(0, len(descending) - 1, count).round().astype(int)]
    scores = np.append(picked, picked[-1]).round(3).tolist()
    edges = np.linspace(top, top + thickness, count + 1).round(2).tolist()
    return [{"cluster": cluster, "score": x, "y": y} for x, y in zip(scores, edges, strict=True)]


def _caption(sizes: Ints, rows: int, sampled: bool) -> str:
    caption = (
        "Each band is a cluster, with its best-fitting rows at the top. Near 1, a row is well "
        "inside its cluster; near 0, on a border; below 0, closer to another cluster. This "
        "measure favours round clusters."
    )
    if sampled:
        caption += " This is an estimate from a sample of the rows; ± gives its standard error."
    if sizes.sum() < rows:
        caption += f" Noise is left out, so it covers {percent(sizes.sum() / rows)} of the rows."
    if len(sizes) > style.MOST_CLUSTERS:
        caption += f" The first {style.MOST_CLUSTERS} of {len(sizes):,} clusters are drawn."
    return caption
