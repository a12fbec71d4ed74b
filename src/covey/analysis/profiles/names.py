"""Short names for clusters, such as "high income, low spending". No two are the same."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from covey.analysis.profiles.traits import Mark
from covey.core.words import short

Figures = Mapping[str, float]  # by column

_LEAST_STRENGTH = 0.5
_CONTRARY_WORTH = 1.4
_MANY_COLUMNS, _NEARLY_ALL = 5, 0.8
_VERY = 1.4  # standard deviations
_COLUMN_WIDTH = 44
_WORD_BREAK = re.compile(r"(?<=[A-Za-z][a-z])(?=[A-Z][a-z])|_|(?<=[a-z])\.(?=[A-Za-z])")
_CAPITALISED = re.compile(r"[A-Z][a-z][^A-Z]*")
_UNIT = re.compile(r"(?:[(\[][^()\[\]]*[)\]]|_(?:[kcm]m|[km]?g|usd|eur))$")


def cluster_names(
    marks: Sequence[Sequence[Mark]], centres: Sequence[Figures], contrasts: Sequence[Figures]
) -> list[str]:
    """For each cluster: its traits, strongest first; its centre; and its contrasts."""
    columns = [mark.trait.column for own in marks for mark in own]
    plain = plain_columns([*(centres[0] if centres else ()), *columns])
    return _first_distinct(
        [_wordings(*each, plain) for each in zip(marks, centres, contrasts, strict=True)]
    )


def place_names(places: Iterable[Iterable[float]]) -> list[str]:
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
    listed = list(dict.fromkeys(columns))
    # Other languages have their own rules for capitals.
    lower = all(letter.isascii() for letter in "".join(listed) if letter.islower())
    wordings = [
        [_abridged(_plain(name, lower), _COLUMN_WIDTH), _abridged(name, 2 * _COLUMN_WIDTH), name]
        for name in listed
    ]
    return dict(zip(listed, _first_distinct(wordings), strict=True))


def _plain(column: str, lower: bool) -> str:
    text = _UNIT.sub("", column) or column
    words = _WORD_BREAK.sub(" ", text).split()
    longest = max(map(len, words), default=0)
    shouted = text.isupper() and text.isascii() and longest > 4  # as against an acronym
    if lower:
        words = [w.lower() if shouted or _CAPITALISED.fullmatch(w) else w for w in words]
    return " ".join(words) or column


def _abridged(text: str, most: int) -> str:
    """Whole words from both ends, since a long name often ends with what sets it apart."""
    words = text.split()
    if len(text) <= most or len(words[0]) + len(words[-1]) + 3 > most:
        return short(text, most)
    head, tail, middle = words[:1], words[-1:], words[1:-1]
    while middle and len(" ".join([*head, "…", middle[-1], *tail])) <= most:
        tail.insert(0, middle.pop())
    return short(" ".join([*head, "…", *tail] if middle else words), most)


def _wordings(
    marks: Sequence[Mark], centre: Figures, contrast: Figures, plain: Mapping[str, str]
) -> list[str]:
    """Names for one cluster, from the shortest to the most exact."""
    strong = _most_telling(marks)
    order = list(plain).index  # the table's, so that the same traits give the same name

    def in_words(count: int, graded: bool) -> str:
        chosen = sorted(strong[:count], key=lambda mark: order(mark.trait.column))
        return ", ".join(_phrase(mark, plain, graded) for mark in chosen) or "near the average"

    def in_numbers(digits: int) -> str:
        telling = [mark.trait.column for mark in marks if mark.trait.column in centre]
        chosen = sorted(list(dict.fromkeys([*telling, *centre]))[:2], key=order)
        rounded = {column: float(f"{centre[column]:.{digits}g}") for column in chosen}
        return ", ".join(f"{plain[column]} near {rounded[column]:,.15g}" for column in chosen)

    names = [
        _overall(contrast) or in_words(2, graded=False),
        *(in_words(count, graded) for count in (2, 3) for graded in (False, True)),
        *(in_numbers(digits) for digits in (2, 3, 5) if centre),
    ]
    hallmarks = [mark.category for mark in marks if mark.category and not mark.trait.used]
    return [f"{hallmarks[0]}: {name}" for name in names] if hallmarks else names


def _most_telling(marks: Sequence[Mark]) -> list[Mark]:
    """The strongest trait, then the rest. One that points the other way adds most to it."""
    strong = [mark for mark in marks if mark.trait.used and mark.trait.strength >= _LEAST_STRENGTH]

    def worth(mark: Mark) -> float:
        return mark.trait.strength * (1 if mark.level == strong[0].level else _CONTRARY_WORTH)

    return strong[:1] + sorted(strong[1:], key=worth, reverse=True)


def _phrase(mark: Mark, plain: Mapping[str, str], graded: bool) -> str:
    if not mark.level:
        return mark.trait.phrase
    very = "very " if graded and mark.trait.strength > _VERY else ""
    return f"{very}{mark.level} {plain[mark.trait.column]}{mark.suffix}"


def _overall(contrast: Figures) -> str | None:
    """Two columns would misname a cluster that is high, or low, in all of many."""
    for level, sign in (("high", 1), ("low", -1)):
        agreeing = sum(sign * value >= _LEAST_STRENGTH for value in contrast.values())
        if agreeing >= max(_MANY_COLUMNS, _NEARLY_ALL * len(contrast)):
            return f"{level} in {'nearly ' * (agreeing < len(contrast))}every column"
    return None


def _first_distinct(wordings: Sequence[Sequence[str]]) -> list[str]:
    """Those that share a name all move on to their next one, and at last take a number."""
    names = [own[0] for own in wordings]
    for turn in range(1, max(map(len, wordings), default=0)):
        uses = Counter(names)
        names = [
            name if uses[name] == 1 else own[turn]
            for name, own in zip(names, wordings, strict=True)
        ]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} (#{n})" for n, name in enumerate(names)]
