"""Reads numbers that are written in parts: 1:23:45, 1h 30m, 5'11", 4.1/5 and 40°26'N."""

import re
from dataclasses import dataclass

import polars as pl

from covey.files.words import CLOCK, DURATION, EVENT, is_place_name

_PROBED_CELLS = 40
# Times of day run past this hour, and most races, calls and songs are over before it.
_EARLY_HOUR = 8
_PART = r"([0-9]+(?:[.,][0-9]+)?)"
_SIXTIETHS = r"([0-5][0-9](?:[.,][0-9]+)?)"
_INCHES = r"([01]?[0-9](?:\.[0-9]+)?)"


@dataclass(frozen=True)
class Compound:
    pattern: str  # with a group for each part
    weights: tuple[float, ...]
    unit: str

    def read(self, stripped: pl.Series) -> tuple[pl.Series, str]:
        """The cells' values, and their unit."""
        groups = stripped.str.extract_groups(self.pattern).struct.unnest()
        parts = groups.select(pl.all().str.replace(",", ".").cast(pl.Float64))
        weighted = (pl.nth(index) * weight for index, weight in enumerate(self.weights))
        total = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(pl.sum_horizontal(weighted))
        values = parts.select(total.alias(stripped.name)).to_series()
        return values.set((stripped == "0").fill_null(False), 0), self.unit  # 0 needs no unit


class _Clock(Compound):
    def read(self, stripped: pl.Series) -> tuple[pl.Series, str]:
        values, unit = super().read(stripped)
        values = (-values).zip_with(stripped.str.starts_with("-").fill_null(False), values)
        values = values.fill_null(stripped.cast(pl.Float64, strict=False))  # 58.3 among 1:02.1
        # Only a third part or a fraction tells whether 7:30 is in hours or in minutes.
        is_clear = stripped.str.count_matches(":").max() == 2 or (values % 1 > 0).any()
        return values, unit if is_clear else "minutes or seconds"


class _Degrees(Compound):
    def read(self, stripped: pl.Series) -> tuple[pl.Series, str]:
        values, unit = super().read(stripped)
        is_negative = stripped.str.contains("[SW]$|^-").fill_null(False)
        return (-values).zip_with(is_negative, values), unit


_DEGREES = _Degrees(
    rf"^-?{_PART}(?:[°º ] ?(?:{_PART}['′] ?)?(?:{_PART}(?:[\"″]|'') ?)?)?[NSEW]?$",
    (1, 1 / 60, 1 / 3600),
    "degrees",
)
_COMPOUNDS = (
    _Clock(rf"^-?(?:([0-9]+):)?([0-9]+):{_SIXTIETHS}$", (3600, 60, 1), "seconds"),
    Compound(rf"^([0-9]+) days?,? ([0-9]+):([0-9]+):{_PART}$", (86400, 3600, 60, 1), "seconds"),
    Compound(rf"^([0-9])(?:['′’]| ?ft) ?(?:{_INCHES} ?(?:[\"″”]|''|in)?)?$", (12, 1), "inches"),
    Compound(
        rf"^(?:{_PART} ?h(?:rs?|ours?)? ?)?(?:{_PART} ?m(?:ins?|inutes?)? ?)?"
        rf"(?:{_PART} ?s(?:ecs?)?)?$",
        (60, 1, 1 / 60),
        "minutes",
    ),
    *(Compound(rf"^{_PART} ?/ ?{top}$", (1,), f"points of {top}") for top in (5, 10, 20, 100)),
)


def find_compound(cells: pl.Series) -> Compound | None:
    """The form of most of the cells that hold a digit, if it is one of these."""
    probe = cells.gather_every(len(cells) // _PROBED_CELLS + 1).to_list()
    probe = [cell.strip() for cell in probe if cell and re.search("[0-9]", cell)]
    if is_place_name(cells.name):
        places = [cell for cell in probe if re.match(_DEGREES.pattern, cell)]
        if 2 * len(places) > len(probe) and any(cell[-1] in "NSEW'′\"″" for cell in places):
            return _DEGREES
    if len({cell.rpartition("/")[2].strip() for cell in probe if "/" in cell}) > 1:
        return None  # 20/20 beside 20/40 is not a score out of 20
    for form in _COMPOUNDS:
        matches = filter(None, map(re.compile(form.pattern).match, probe))
        parts = [len(form.weights) - match.groups().count(None) for match in matches]
        # With no second part anywhere, 5m and 5 ft are plain numbers with a unit.
        if 2 * len(parts) > len(probe) and max(parts) >= min(2, len(form.weights)):
            return form
    return None


def only_look_like_durations(cells: pl.Series) -> bool:
    """Whether cells such as 14:30 are times of day, or scores or ratios."""
    latest = cells.str.extract(r"^\s*([0-9]+):").cast(pl.Float64).max()
    if not isinstance(latest, float) or cells.str.contains(r"^\s*-[0-9]+:").any():
        return False
    if latest <= 24 and EVENT.occur_in(cells.name):
        return True
    if DURATION.occur_in(cells.name):
        return False
    # A score or a ratio has no third part, no fraction and no padding as in 3:05.
    is_time = CLOCK.occur_in(cells.name) or cells.str.contains(r":0|:.*[:.,]").any()
    return not is_time or _EARLY_HOUR < latest <= 24
