"""The short summary that `covey analyze` prints."""

import textwrap

from covey.analysis.findings import Findings
from covey.analysis.words import percent, printable, short
from covey.report.summary import facts, headline

_WIDTH = 96
_MOST_CLUSTERS, _MOST_COLUMNS, _MOST_DECISIONS = 15, 12, 8


def summary_text(findings: Findings) -> str:
    """Plain text. No character of the table's can steer the terminal."""
    figures = "; ".join(f"{name}: {value}" for name, value in facts(findings).items())
    used = _first([short(name, 40) for name in findings.columns_used], _MOST_COLUMNS)
    decisions = _first([str(decision) for decision in findings.decisions], _MOST_DECISIONS)
    parts = [
        _wrap(headline(findings)) + _wrap(findings.verdict.explanation),
        _items("Warnings:", list(findings.warnings)),
        _clusters(findings),
        _wrap(figures) + _wrap(f"Clustered on: {', '.join(used)}"),
        _items("What was done to the data:", decisions),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _clusters(findings: Findings) -> list[str]:
    # The name comes last, so that wide characters cannot push a column out of line.
    lines = [
        f"{profile.cluster:>7} {profile.size:>10,} {percent(profile.share):>6} "
        f"{'-' if profile.stability is None else format(profile.stability, '.2f'):>10}  "
        f"{short(profile.name, 80)}"
        for profile in findings.profiles
    ]
    heading = f"{'Cluster':>7} {'Rows':>10} {'Share':>6} {'Stability':>10}  Name"
    return [heading, *_first(lines, _MOST_CLUSTERS)] if lines else []


def _first(items: list[str], most: int) -> list[str]:
    if len(items) <= most + 1:
        return items
    return [*items[:most], f"and {len(items) - most:,} more (see the report)"]


def _items(heading: str, items: list[str]) -> list[str]:
    lines = [line for item in items for line in _wrap(item, "  - ")]
    return [heading, *lines] if lines else []


def _wrap(text: str, bullet: str = "") -> list[str]:
    indent = " " * len(bullet)
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=bullet,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )
