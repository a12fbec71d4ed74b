"""Short names for clusters, such as "high income, low spending". No two are the same."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from covey.analysis.profiles.formats import abridged
from covey.analysis.profiles.traits import TraitCandidate
from covey.analysis.result import ProfileTable
from covey.core.arrays import Floats

_LEAST_STRENGTH = 0.5
_OPPOSITE_BONUS = 1.4
_MANY_COLUMNS, _NEARLY_ALL = 5, 0.8
_VERY_STRONG = 1.4  # standard deviations
_NEARLY_ALWAYS = 0.9
_COLUMN_WIDTH, _CATEGORY_WIDTH, _LONG_NAME = 44, 40, 80
_COMPARED_NAMES = 200  # a shortened name must not read like any of so many columns
_UNIT = re.compile(r"(?<=\S) +[(\[][^()\[\]]*[)\]]$")  # as in "Income (k$)", but not "log(income)"


def names_from_traits(
    candidates: Sequence[Sequence[TraitCandidate]], table: ProfileTable, contrasts: Floats
) -> list[str]:
    """`contrasts` (k, columns) are of the used number columns."""
    subjects = [candidate.subject for own in candidates for candidate in own]
    numbers = [
        index
        for index in np.argsort(-table.explained, kind="stable").tolist()
        if table.lines[index].role == "used" and table.lines[index].kind in ("number", "year")
    ][:2]
    others = [table.lines[index].column for index in numbers]
    others += [line.column for line in table.lines[:_COMPARED_NAMES]]
    shown = shortened_columns([*subjects, *others])
    has_used_columns = any(line.role == "used" for line in table.lines)

    overall = [_in_every_column(own) for own in contrasts]
    directions = Counter(name.split()[0] for name in overall if name)
    overall = [name if name and directions[name.split()[0]] == 1 else None for name in overall]

    def wordings(cluster: int) -> list[str]:
        """From the shortest to the most exact."""
        own = candidates[cluster]
        defining = [each for each in own if _names_the_cluster(each)][:1]
        strong = _ranked([each for each in own if each.trait.used == has_used_columns])
        names = [
            _in_words(strong[:count], shown, graded) for count in (2, 3) for graded in (False, True)
        ]
        if not has_used_columns:  # as with vectors
            return [name or f"segment {cluster}" for name in names]
        is_long = len(_in_words(defining, shown) + names[0]) > _LONG_NAME
        shortest = _in_words(strong[:1], shown) if is_long else names[0]
        names = [overall[cluster] or shortest, *names]
        names = [name or "near the average" for name in names]
        indices = [each.line for each in strong if table.lines[each.line].kind == "number"]
        indices = [n for n in dict.fromkeys([*indices, *numbers]) if table.lines[n].column in shown]
        if numbers:
            names += [_in_numbers(table, indices[:2], cluster, shown, d) for d in (2, 3, 5)]
        else:
            names += [_in_words(strong[:count], shown, True) or names[0] for count in (4, 5)]
        return [f"{_in_words(defining, shown)}: {name}" for name in names] if defining else names

    return first_distinct([wordings(cluster) for cluster in range(len(candidates))])


def first_distinct(wordings: Sequence[Sequence[str]]) -> list[str]:
    """One name from each list. Those that clash move on to their next, or take a number."""
    names = [own[0] for own in wordings]
    for turn in range(1, max(map(len, wordings), default=0)):
        uses = Counter(names)
        names = [
            name if uses[name] == 1 else own[turn]
            for name, own in zip(names, wordings, strict=True)
        ]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} (#{n})" for n, name in enumerate(names)]


def _names_the_cluster(candidate: TraitCandidate) -> bool:
    """Whether it is a category, from outside the clustering, that nearly coincides with it."""
    is_short = len(candidate.category) <= _CATEGORY_WIDTH
    return candidate.is_defining and not candidate.trait.used and is_short


def _ranked(candidates: Sequence[TraitCandidate]) -> list[TraitCandidate]:
    """The strong traits by strength. One opposite in direction to the first gets a bonus."""
    strong = [each for each in candidates if each.trait.strength >= _LEAST_STRENGTH]

    def score(each: TraitCandidate) -> float:
        is_opposite = each.direction and strong[0].direction not in ("", each.direction)
        return each.trait.strength * (_OPPOSITE_BONUS if is_opposite else 1)

    return strong[:1] + sorted(strong[1:], key=score, reverse=True)


def _in_words(
    candidates: Sequence[TraitCandidate], shown: Mapping[str, str], graded: bool = False
) -> str:
    """In the table's order, so that the same traits always give the same name."""
    phrases = []
    for each in sorted(candidates, key=lambda each: each.line):
        if each.direction:
            very = "very " if graded and each.trait.strength > _VERY_STRONG else ""
            phrases.append(f"{very}{each.direction} {shown[each.subject]}{each.suffix}")
        else:
            link = (
                "=" if each.share >= _NEARLY_ALWAYS else "mostly" if each.share > 0.5 else "often"
            )
            phrases.append(
                f"{shown[each.subject]} {link} {abridged(each.category, _CATEGORY_WIDTH)}"
            )
    return ", ".join(phrases)


def _in_numbers(
    table: ProfileTable, indices: list[int], cluster: int, shown: Mapping[str, str], digits: int
) -> str:
    phrases = []
    for index in sorted(indices):
        line, value = table.lines[index], table.values[index, cluster]
        figure = f"{value:.0f}" if line.kind == "year" else f"{float(f'{value:.{digits}g}'):,.15g}"
        phrases.append(f"{shown[line.column]} {'missing' if np.isnan(value) else 'near ' + figure}")
    return ", ".join(phrases)


def _in_every_column(contrasts: Floats) -> str | None:
    """Two columns would misname a cluster that is high, or low, in all of many."""
    for direction, sign in (("high", 1), ("low", -1)):
        agreeing = int(np.count_nonzero(sign * contrasts >= _LEAST_STRENGTH))
        if agreeing >= max(_MANY_COLUMNS, _NEARLY_ALL * len(contrasts)):
            return f"{direction} in {'nearly ' * (agreeing < len(contrasts))}every column"
    return None


def shortened_columns(columns: Iterable[str]) -> dict[str, str]:
    """Column names as they are spelled, but shorter, unless two would then read alike."""
    listed = list(dict.fromkeys(columns))
    wordings = [
        [abridged(_UNIT.sub("", name), _COLUMN_WIDTH), abridged(name, 2 * _COLUMN_WIDTH), name]
        for name in listed
    ]
    return dict(zip(listed, first_distinct(wordings), strict=True))
