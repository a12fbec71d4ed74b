"""The summary that `covey assign` prints."""

from covey.core.words import count, percent, quoted, short
from covey.model.batch import Batch
from covey.model.previous import Changes
from covey.report.text import TERMINAL_WIDTH, first, wrap

_MOST_CLUSTERS, _NAME_WIDTH = 15, 120


def assignment_text(batch: Batch) -> str:
    aside, noise, sizes, rows = batch.set_aside, batch.noise, batch.sizes, batch.rows

    def line(cluster: object, size: int, name: str) -> str:
        return f"{cluster:>7} {size:>10,} {percent(size / rows):>6}  {short(name, _NAME_WIDTH)}"

    lines = [line(c, size, batch.names[c]) for c, size in enumerate(sizes) if size]
    rest = [line("-", n, name) for n, name in ((noise, "noise"), (aside, "set aside")) if n]
    parts = [
        [f"Assigned {count(rows - aside, batch.row_noun)}."],
        _bullets("Warnings:", batch.warnings),
        [f"{'Cluster':>7} {'Rows':>10} {'Share':>6}  Name", *first(lines, _MOST_CLUSTERS), *rest],
        _changes(batch.changes, batch.names) if batch.changes else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _changes(changes: Changes, names: tuple[str, ...]) -> list[str]:
    def name(cluster: int) -> str:
        return "noise" if cluster < 0 else f"{cluster} ({short(names[cluster], 32)})"

    moved = sum(move.rows for move in changes.moves)
    moves = [f"{m.rows:,} moved from {name(m.before)} to {name(m.after)}" for m in changes.moves]
    groups = (("New", changes.new), ("Left", changes.left))
    heading = (
        f"Since the previous run, by {short(changes.id_column)!r}: {changes.stayed:,} stayed, "
        f"{moved:,} moved, {len(changes.new):,} new, {len(changes.left):,} left."
    )
    items = [
        *first(moves, _MOST_CLUSTERS),
        *(f"{word}: {quoted(ids)}" for word, ids in groups if ids),
    ]
    return _bullets(heading, items) or [heading]


def _bullets(heading: str, items: list[str]) -> list[str]:
    lines = [line for item in items for line in wrap(item, TERMINAL_WIDTH, "  - ")]
    return [heading, *lines] if lines else []
