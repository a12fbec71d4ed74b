"""The summary that `covey analyze` prints. It fits one screen; the report has the rest."""

from itertools import accumulate
from textwrap import shorten

from covey.analysis.profiles.formats import abridged, format_shares
from covey.analysis.result import Result
from covey.core.words import amount, count
from covey.prepare.decisions import merged
from covey.report import wording
from covey.report.table import outcome_figures
from covey.report.text import TERMINAL_WIDTH, first, wrap

_HEIGHT = 26
_SEGMENT_LINES, _NAME_LENGTH = 10, 90
_FEWEST_NOTE_LINES = 7  # however long the rest is
_MOST_NAMES = 4
_HEADING_LENGTH, _COLUMN_LENGTH, _LIST_LENGTH = 20, 60, 105


def summary_text(result: Result) -> str:
    """Plain text. No character of the table's can steer the terminal."""
    opening = wording.trust(result) if result.clustering.k > 1 else result.verdict.explanation
    parts = [
        [*wrap(wording.headline(result), TERMINAL_WIDTH), *wrap(opening, TERMINAL_WIDTH)],
        _segments(result),
        [line for name, text in _figures(result).items() if text for line in _field(name, text)],
    ]
    room = _HEIGHT - sum(len(lines) + 1 for lines in parts)
    parts.append(_notes(result, max(room, _FEWEST_NOTE_LINES)))
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _segments(result: Result) -> list[str]:
    profiles = result.profiles[:_SEGMENT_LINES]
    if not profiles:
        return []
    columns = {
        "#": [str(profile.cluster) for profile in profiles],
        f"{result.data.row_noun.capitalize()}s": [f"{profile.rows:,}" for profile in profiles],
        "Share": wording.shares(result),
    }
    if outcomes := outcome_figures(result.table, len(profiles)):
        columns[abridged(outcomes[0].label, _HEADING_LENGTH)] = [
            cell.text for cell in outcomes[0].cells
        ]
    elif (main := result.table.main_amount) is not None:
        columns[f"Of {abridged(main, _HEADING_LENGTH)}"] = format_shares(result.table.totals[main])
    if result.level.stability is not None:
        columns["Stability"] = [f"{profile.stability:.2f}" for profile in profiles]
    if result.movements:
        columns["Moved"] = [amount(round(movement.distance, 2)) for movement in result.movements]
    cells = [[heading, *values[: len(profiles)]] for heading, values in columns.items()]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    # The name comes last, so that wide characters cannot push a column out of line.
    names = ["Name", *(abridged(profile.name, _NAME_LENGTH) for profile in profiles)]
    heading, *entries = (
        wrap(name, TERMINAL_WIDTH, "  ".join(figures) + "  ")
        for *figures, name in zip(*aligned, names, strict=True)
    )
    while sum(map(len, entries)) > _SEGMENT_LINES + 2:
        entries.pop()
    lines = [line for entry in (heading, *entries) for line in entry]
    rest = len(result.profiles) - len(entries)
    return [*lines, f"and {count(rest, 'more segment')}"] if rest else lines


def _figures(result: Result) -> dict[str, str]:
    data, facts = result.data, wording.facts(result)
    method, settings = facts.pop("Method"), wording.settings(result)
    drivers = [
        f"{abridged(name, _COLUMN_LENGTH)} ({part})"
        for name, part in wording.shown_drivers(result, 3).items()
    ]
    others = [level.fit for level in result.levels if level is not result.level]
    levels = [
        f"-k {fit.k}" + (f" ({wording.VERDICT_WORDS[fit.verdict.kind]})" if fit.verdict else "")
        for fit in others
    ]
    return {
        "Method": f"{method} ({settings})" if settings else method,
        "Figures": "; ".join(f"{name.lower()} {value}" for name, value in facts.items()),
        "Weighted by": abridged(data.row_weight or "", _COLUMN_LENGTH),
        "Driven by": ", ".join(drivers[: _fitting(drivers)]),
        "No weight": _some(data.downweighted),
        "Not used": _some(list(data.columns_left_out)),
        "Other levels": ", ".join(first(levels, _MOST_NAMES)),
    }


def _some(columns: list[str]) -> str:
    names = [abridged(name, _COLUMN_LENGTH) for name in columns[: _MOST_NAMES + 1]]
    shown = _fitting(names if len(names) == len(columns) else names[:_MOST_NAMES])
    rest = [f"and {len(columns) - shown:,} more"] if shown < len(columns) else []
    return ", ".join(names[:shown] + rest)


def _fitting(items: list[str]) -> int:
    """How many fit on about two lines. A few whole names say more than many cut ones."""
    return sum(end <= _LIST_LENGTH for end in accumulate(len(item) + 2 for item in items))


def _field(name: str, text: str) -> list[str]:
    return wrap(text, TERMINAL_WIDTH, f"{name + ':':<14}")


def _notes(result: Result, room: int) -> list[str]:
    """Warnings and notes, in order of importance, for as long as there is room."""
    data = result.data
    changes = [
        f"{shorten(each.subject, 120, placeholder=' …')}: {each.action}, because {each.reason}."
        for each in merged(data.decisions)
        if each.action == "set aside" or "missing value" in each.action
    ]
    notes = [
        *(("Warning: ", group) for group in wording.grouped_sentences(result.warnings)),
        *(("Note: ", group) for group in wording.grouped_sentences([*result.key_notes, *changes])),
    ]
    lines: list[str] = []
    skipped = 0
    for label, (text, *alike) in notes:
        own = wrap(
            f"{text} (And {len(alike):,} more like it.)" if alike else text, TERMINAL_WIDTH, label
        )
        if len(lines) + len(own) < room or not lines:
            lines += own
        else:
            skipped += 1
    more = f"{count(skipped, 'more note')}, and " if skipped else ""
    return [*lines, f"The report has {more}each step of the preparation."]
