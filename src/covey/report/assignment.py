"""The summary that `covey assign` prints."""

from covey.analysis.profiles.formats import abridged, format_shares
from covey.core.words import count, quoted, short
from covey.model.batch import Batch
from covey.model.previous import Changes
from covey.report.text import TERMINAL_WIDTH, first, wrap

_MOST_CLUSTERS, _NAME_WIDTH, _MOVE_NAME_WIDTH = 15, 120, 60


def assignment_text(batch: Batch) -> str:
    aside, noise, sizes, rows = batch.set_aside, batch.noise, batch.sizes, batch.rows
    *shares, noise_share, aside_share = format_shares(
        [size / max(rows, 1) for size in (*sizes, noise, aside)]
    )

    def line(cluster: object, size: object, share: str, name: str) -> str:
        figures = f"{cluster:>7} {size:>10} {share:>6}  "
        return "\n".join(wrap(abridged(name, _NAME_WIDTH), TERMINAL_WIDTH, figures)) or figures

    heading = line("Cluster", f"{batch.row_noun.capitalize()}s", "Share", "Name")
    lines = [line(c, f"{n:,}", shares[c], batch.names[c]) for c, n in enumerate(sizes) if n]
    others = (noise, noise_share, "noise"), (aside, aside_share, "set aside")
    rest = [line("-", f"{n:,}", share, name) for n, share, name in others if n]
    parts = [
        [f"Assigned {count(rows - aside, batch.row_noun)}."],
        _bullets("Warnings:", batch.warnings),
        [heading, *first(lines, _MOST_CLUSTERS), *rest],
        _changes(batch.changes, batch.names) if batch.changes else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _changes(changes: Changes, names: tuple[str, ...]) -> list[str]:
    def name(cluster: int) -> str:
        return (
            "noise" if cluster < 0 else f"{cluster} ({abridged(names[cluster], _MOVE_NAME_WIDTH)})"
        )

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
