"""A Result in plain words, for the page, the workbook and the terminal."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from covey.analysis.profiles.formats import format_shares
from covey.analysis.registry import METHODS
from covey.analysis.result import LevelSummary, Movement, Result
from covey.core.words import amount, count, percent, short
from covey.prepare.decisions import Decision
from covey.report.silhouette import describe_score
from covey.report.text import first

Item = TypeVar("Item")

# Mean Jaccard indices, by the usual reading of R's clusterboot.
_STABLE, _FAIRLY_STABLE = 0.75, 0.6
VERDICT_WORDS = {
    "distinct": "well separated",
    "overlapping": "soft borders",
    "none": "no natural groups",
}
# What may differ between two sentences of one kind: names, figures and plurals.
_DETAILS = re.compile(r"""(?:(?<!\w)(?:'[^']*'|"[^"]*"),? ?)+|-?\d[\d,.e+-]*|s\b""")


def headline(result: Result) -> str:
    """What the reader has, in one line."""
    fit, stability = result.clustering, result.level.stability
    rows = count(result.data.rows_used, result.data.row_noun)
    if fit.k == 0:
        return f"No segments were found among {rows}"
    if fit.k == 1:
        return f"1 segment among {rows}" if fit.noise else f"All {rows} are in one segment"
    if stability is None:
        return f"{fit.k:,} segments among {rows}"
    word = stability_word(stability)
    unstable = sum(stability_word(each.stability or 0) == "unstable" for each in result.profiles)
    if word == "unstable" or not unstable:
        return f"{fit.k:,} {word} segments among {rows}"
    return f"{fit.k:,} segments among {rows}, {unstable:,} of them unstable"


def trust(result: Result) -> str:
    """How far to rely on the segments."""
    fit, noun, stability = result.clustering, result.data.row_noun, result.level.stability
    sentences = []
    if fit.k > 1:
        sentences.append(
            {
                "distinct": "They are well separated.",
                "overlapping": f"Their borders are soft: {noun}s near one could go either way.",
                "none": "The data has no natural groups, so these are convenient divisions of it.",
            }[result.verdict.kind]
        )
        if stability is not None and stability_word(stability) == "unstable":
            sentences.append(f"Another sample of {noun}s would probably give different segments.")
    if fit.k and fit.noise:
        share = shares(result)[-1]
        sentences.append(f"The noise, which is in no segment, is {share} of the {noun}s.")
    return " ".join(sentences)


def stability_word(stability: float) -> str:
    shown = round(stability, 2)
    return (
        "stable" if shown >= _STABLE else "fairly stable" if shown >= _FAIRLY_STABLE else "unstable"
    )


def shares(result: Result) -> list[str]:
    """Each segment's share of the rows, and last the noise's. They add up to 100%."""
    return level_shares(result.level)


def level_shares(level: LevelSummary) -> list[str]:
    noise = max(1 - float(level.shares.sum()), 0.0) if level.fit.noise else 0.0
    return format_shares([*level.shares.tolist(), noise])


def facts(result: Result) -> dict[str, str]:
    """The few figures that a reader checks first."""
    data, fit = result.data, result.clustering
    used = f"{data.rows_used:,}" + (f" of {data.rows:,}" if data.set_aside else "")
    figures = {
        f"{data.row_noun.capitalize()}s used": used,
        "Columns used": f"{len(data.columns_used):,} of {data.column_count:,}",
        "Method": METHODS[fit.method].title,
    }
    if fit.k > 1 and (stability := result.level.stability) is not None:
        figures["Stability"] = f"{stability:.2f}"
    if silhouette := result.scores.silhouette:
        figures["Silhouette"] = describe_score(silhouette.score, silhouette.error)
    if fit.noise:
        figures["Noise"] = f"{fit.noise:,}"
    if outliers := int(result.scores.outlier.sum()):
        is_sample = len(fit.labels) < data.rows_used
        figures["Outliers"] = f"{outliers:,}" + (" in the sample" if is_sample else "")
    return figures


def settings(result: Result) -> str:
    """The method's parameters, on one line."""
    return ", ".join(
        f"{name} = {float(f'{value:.4g}'):,.15g}"
        if isinstance(value, float)
        else f"{name} = {value}"
        for name, value in result.clustering.parameters.items()
    )


def shown_drivers(result: Result, most: int) -> dict[str, str]:
    """The strongest drivers that a reader could know by name, with their parts."""
    known = {line.column for line in result.table.lines if line.role == "used"}
    if len(result.drivers) < 2 or not known or result.data.geo:
        return {}
    parts = {name: part for name, part in result.drivers.items() if part >= 0.01} or result.drivers
    # Rounded before the cut, so that a short list and a long one show the same figures.
    return dict(islice(zip(parts, format_shares(list(parts.values())), strict=True), most))


def share_of_total(column: str) -> str:
    says_total = column.lower().startswith("total")
    return f"Share of {'' if says_total else 'total '}{short(column, 200)}"


def moved(movement: Movement, result: Result) -> str:
    unit = " km" if result.data.geo else ""
    change = f" ({movement.change})" if movement.change else ""
    return (
        f"{amount(round(movement.distance, 2))}{unit}{change}; the earlier model also puts "
        f"{percent(movement.agreement)} of its {result.data.row_noun}s here"
    )


def listed(names: Iterable[str], most: int) -> str:
    return ", ".join(first([short(name, 120) for name in names], most))


def _similar(items: Iterable[Item], sentence: Callable[[Item], str] = str) -> list[list[Item]]:
    """The items, in groups whose sentences differ only in names and figures."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(_DETAILS.sub("", sentence(item)), []).append(item)
    return list(groups.values())


def grouped_sentences(sentences: Iterable[str]) -> list[list[str]]:
    """Three or more sentences of one kind are a group. Every other sentence stands alone."""
    groups = _similar(sentences)
    return [part for group in groups for part in ([group] if group[2:] else [[s] for s in group])]


def grouped_decisions(decisions: Iterable[Decision]) -> list[list[Decision]]:
    return _similar(decisions, lambda each: f"{each.action}|{each.reason}|{each.override}")
