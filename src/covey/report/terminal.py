"""The short summary that `covey analyze` prints."""

import textwrap

from covey.analysis.result import Result
from covey.core.words import count, percent, printable, short
from covey.prepare.decisions import merged
from covey.report.summary import columns_used, facts, first, headline

_WIDTH, _NAME_WIDTH = 96, 120
_MOST_CLUSTERS, _MOST_DECISIONS, _COLUMN_LINES = 15, 20, 3


def summary_text(findings: Result) -> str:
    """Plain text. No character of the table's can steer the terminal."""
    figures = [f"{name + ':':<14}{value}" for name, value in facts(findings).items()]
    longest = max(map(len, findings.prepared.columns_used))
    used = columns_used(findings, max(_COLUMN_LINES, _COLUMN_LINES * _WIDTH // (longest + 2)))
    decisions = [str(decision) for decision in merged(findings.prepared.decisions)]
    if len(decisions) > _MOST_DECISIONS:  # the last ones, on scaling, apply to every column
        hidden = len(decisions) - _MOST_DECISIONS + 1
        decisions[-3 - hidden : -3] = [f"{count(hidden, 'more decision')}: see the report."]
    parts = [
        _wrap(headline(findings)) + _wrap(findings.verdict.explanation),
        bullets("Warnings:", list(findings.warnings)),
        _clusters(findings),
        figures + _wrap(", ".join(used), "Clustered on: "),
        bullets("Why this method, and this many clusters:", list(findings.reasons)),
        bullets("What was done to the data:", [*findings.notes, *decisions]),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _clusters(findings: Result) -> list[str]:
    # The name comes last, so that wide characters cannot push a column out of line.
    lines = [
        f"{profile.cluster:>7} {profile.size:>10,} {percent(profile.share):>6} "
        f"{'-' if profile.stability is None else format(profile.stability, '.2f'):>10}  "
        f"{short(profile.name, _NAME_WIDTH)}"
        for profile in findings.profiles
    ]
    heading = f"{'Cluster':>7} {'Rows':>10} {'Share':>6} {'Stability':>10}  Name"
    return [heading, *first(lines, _MOST_CLUSTERS)] if lines else []


def bullets(heading: str, items: list[str]) -> list[str]:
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
