"""The profile heat map: each cluster's centre in each column, shaded by how unusual it is."""

from collections.abc import Sequence

from covey.analysis.result import Profile
from covey.core.words import amount, short
from covey.report import style
from covey.report.style import Spec

_MOST_COLUMNS = 30
_ROW_PIXELS = 28
_SHADES = ["#35618f", "#a6c0da", "#f6f6f4", "#e8b39c", "#b0452c"]


def telling_columns(profiles: Sequence[Profile]) -> list[str]:
    """The numeric columns, with those that differ most between the clusters first."""

    def difference(column: str) -> float:
        return sum(profile.share * profile.contrast[column] ** 2 for profile in profiles)

    return sorted(profiles[0].centre, key=difference, reverse=True)


def heatmap(profiles: Sequence[Profile]) -> Spec:
    columns = telling_columns(profiles)
    shown = profiles[: style.MOST_CLUSTERS]
    titles = {one.cluster: style.cluster_title(one.cluster, one.name) for one in shown}
    heads = [{"cluster": cluster, "title": title} for cluster, title in titles.items()]
    cells: list[Spec] = [
        {
            **head,
            "column": place,
            "centre": amount(profile.centre[column]),
            "spread": amount(profile.spread[column]),
            "contrast": round(profile.contrast[column], 2),
        }
        for head, profile in zip(heads, shown, strict=True)
        for place, column in enumerate(columns[:_MOST_COLUMNS])
    ]
    caption = (
        "Each cell is a cluster's centre, in the column's own units. Red is above the table's "
        "average and blue is below it; the deeper the shade, the greater the difference."
    )
    if len(columns) > _MOST_COLUMNS:
        caption += f" Of {len(columns):,} columns, these {_MOST_COLUMNS} differ most."
    # Cells keep room for their numbers while they are few; a narrow page scrolls sideways.
    longest = max(len(cell["centre"]) for cell in cells)
    room = 6.2 * longest + 8
    least_width = round(len(shown) * (room if len(shown) <= 12 else 16))
    return style.chart(
        "What sets each cluster apart",
        caption,
        _layers(cells, heads, room) + (style.legend(titles) if shown[0].name else []),
        _ROW_PIXELS * min(len(columns), _MOST_COLUMNS),
        width=max(least_width, min(style.WIDTH, 110 * len(shown))),
        params=[{"name": "names", "value": [short(name) for name in columns[:_MOST_COLUMNS]]}],
        usermeta={"leastWidth": least_width + 130},
    )


def _layers(cells: list[Spec], heads: list[Spec], room: float) -> list[Spec]:
    names = {
        "title": None,
        "labelExpr": "names[datum.value]",
        "labelColor": style.INK,
        "labelFontSize": 12,
        "labelLimit": {"expr": "containerSize()[0] < 600 ? 120 : 380"},
    }
    x = {"field": "cluster", "type": "ordinal", "axis": None}
    grid = {"x": x, "y": {"field": "column", "type": "ordinal", "axis": names}}
    shade = style.number(
        "contrast",
        scale={"domain": [-2, -1, 0, 1, 2], "range": _SHADES, "clamp": True, "interpolate": "lab"},
        title="Standard deviations from the average",
    )
    lines = [
        ("Column", "names[datum.column]"),
        ("Centre", "datum.centre"),
        ("Spread (standard deviation)", "datum.spread"),
        ("From the average", "format(datum.contrast, '+.1f') + ' standard deviations'"),
    ]
    common = {
        "opacity": style.highlight(faded=0.25),
        "tooltip": style.tooltip("datum.title", lines),
    }
    text = {
        "type": "text",
        "text": {"expr": f"width / {len(heads)} < {room - 6} ? '' : datum.centre"},
        "color": {"expr": f"abs(datum.contrast) > 1.6 ? 'white' : '{style.INK}'"},
    }
    box = {"type": "rect", "stroke": "white", "strokeWidth": 2, "cornerRadius": 3}
    return [
        {"data": {"values": cells}, "mark": {**box, **common}, "encoding": {**grid, "fill": shade}},
        {"data": {"values": cells}, "mark": {**text, **common}, "encoding": grid},
        *style.badges({"data": {"values": heads}}, {"x": x}, 11 if len(heads) <= 12 else 7, y=-16),
    ]
