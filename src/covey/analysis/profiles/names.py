"""Short names for clusters, such as "high income, low spending". No two are the same."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from covey.analysis.profiles.traits import Mark
from covey.analysis.words import short

_LEAST_STRENGTH = 0.4
_VERY = 1.2  # standard deviations
_COLUMN_WIDTH = 32


def cluster_names(
    marks: Sequence[Sequence[Mark]], centres: Sequence[Mapping[str, float]]
) -> list[str]:
    """`marks` holds each cluster's traits, strongest first, and `centres` its centre."""
    columns = [mark.trait.column for own in marks for mark in own if mark.level]
    plain = plain_columns([*columns, *(centres[0] if centres else ())])
    return _first_distinct(
        [_wordings(own, centre, plain) for own, centre in zip(marks, centres, strict=True)]
    )


def place_names(places: Iterable[tuple[float, float]]) -> list[str]:
    """From each cluster's latitude and longitude."""
    return _first_distinct(
        [
            [
                f"around {abs(latitude):.{digits}f}°{'NS'[latitude < 0]}, "
                f"{abs(longitude):.{digits}f}°{'EW'[longitude < 0]}"
                for digits in range(1, 6)
            ]
            for latitude, longitude in places
        ]
    )


def plain_columns(columns: Iterable[str]) -> dict[str, str]:
    """Column names as running text, except where two of them would then read alike."""
    plain = {column: short(_plain(column), _COLUMN_WIDTH) for column in columns}
    uses = Counter(plain.values())
    return {column: text if uses[text] == 1 else column for column, text in plain.items()}


def _plain(column: str) -> str:
    text = re.sub(r"\s*[(\[][^()\[\]]*[)\]]\s*$", "", column) or column  # a unit in brackets
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|_|(?<=[a-z])\.(?=[A-Za-z])", " ", text).split()
    shouted = text.isupper() and max(map(len, words), default=0) > 4  # as against an acronym
    lowered = [
        word.lower() if shouted or (word.istitle() and len(word) > 1) else word for word in words
    ]
    return " ".join(lowered) or column


def _wordings(
    marks: Sequence[Mark], centre: Mapping[str, float], plain: Mapping[str, str]
) -> list[str]:
    """Names for one cluster, from the shortest to the most exact."""
    strong = [mark for mark in marks if mark.trait.used and mark.trait.strength >= _LEAST_STRENGTH]

    def in_words(count: int, graded: bool) -> str:
        phrases = [
            f"{'very ' * (graded and mark.trait.strength > _VERY)}{mark.level} "
            f"{plain[mark.trait.column]}{mark.suffix}"
            if mark.level
            else mark.trait.phrase
            for mark in strong[:count]
        ]
        return ", ".join(phrases) or "near the average"

    def in_numbers(digits: int) -> str:
        telling = [mark.trait.column for mark in marks if mark.trait.column in centre]
        return ", ".join(
            f"{plain[column]} near {float(f'{centre[column]:.{digits}g}'):,.15g}"
            for column in list(dict.fromkeys([*telling, *centre]))[:2]
        )

    names = [in_words(2, False), in_words(2, True), in_words(3, False), in_words(3, True)]
    names += [in_numbers(digits) for digits in (2, 3, 5) if centre]
    hallmarks = [mark.category for mark in marks if mark.category and not mark.trait.used]
    return [f"{hallmarks[0]}: {name}" for name in names] if hallmarks else names


def _first_distinct(wordings: Sequence[Sequence[str]]) -> list[str]:
    """Clusters that share a name all move on to their next one, and at last take a number."""
    names = [own[0] for own in wordings]
    for turn in range(1, max(map(len, wordings), default=0)):
        uses = Counter(names)
        names = [
            name if uses[name] == 1 else own[turn]
            for name, own in zip(names, wordings, strict=True)
        ]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} (#{n})" for n, name in enumerate(names)]
