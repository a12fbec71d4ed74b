"""The summary that `covey assign` prints."""

from covey.core.words import count, percent, short
from covey.model.batch import Batch
from covey.report.terminal import bullets, first

_MOST_CLUSTERS, _NAME_WIDTH = 15, 120


def assignment_text(batch: Batch) -> str:
    """What `covey assign` prints: how many rows went where."""
    aside, noise, sizes, rows = batch.set_aside, batch.noise, batch.sizes, batch.rows

    def line(cluster: object, size: int, name: str) -> str:
        return f"{cluster:>7} {size:>10,} {percent(size / rows):>6}  {short(name, _NAME_WIDTH)}"

    lines = [line(c, size, batch.names[c]) for c, size in enumerate(sizes) if size]
    rest = [line("-", n, name) for n, name in ((noise, "noise"), (aside, "set aside")) if n]
    parts = [
        [f"Assigned {count(rows - aside, 'row')}."],
        bullets("Warnings:", batch.warnings),
        [f"{'Cluster':>7} {'Rows':>10} {'Share':>6}  Name", *first(lines, _MOST_CLUSTERS), *rest],
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)
