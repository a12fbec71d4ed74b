"""Chooses the columns to cluster on, from their roles and the user's options."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.core.arrays import Ints
from covey.core.errors import CoveyError
from covey.core.words import quoted
from covey.files.table import Table, replace_columns
from covey.files.words import Words
from covey.prepare.correlated import near_duplicates, predictable_columns, total_column
from covey.prepare.features import answer_codes
from covey.prepare.options import BY_MATCHING, ColumnOptions
from covey.prepare.preparation import BY_DIRECTION
from covey.prepare.privacy import masked
from covey.prepare.ratings import MAX_LABELS, RatingScale, checkbox_scale, find_scales
from covey.prepare.roles import MEASUREMENT, Kind, Role, is_coordinate_name, judge_columns
from covey.prepare.vectors import component_columns

_JUDGED_RUNS, _RUN_ROWS = 40, 500
_FEW_CATEGORIES = 30  # a column with more, such as a state, describes unless nothing else is left
_DOMINANT_SHARE = 0.9
_MIN_PRESENT_SHARE = 0.1
_NAME = Words("-name nom nombre nome naam title item название -명 -이름 -名 -名称 -名前")
_COMPONENT = Role(Kind.VECTOR, "it is a component of a vector")


@dataclass(frozen=True)
class ColumnSelection:
    used: list[str]
    roles: dict[str, Role]  # of every column
    left_out: dict[str, str]  # each with its reason
    rating_scales: dict[str, RatingScale]  # of the columns that hold worded answers
    describing: list[str]  # categories, worded answers and dates
    unused_measurements: list[str]
    label: str | None
    text: str | None  # the free text that is clustered on, or that stands beside the vectors


def select_columns(
    table: Table, frame: pl.DataFrame, options: ColumnOptions, given: list[str] | None = None
) -> ColumnSelection:
    """`frame` holds the rows to go by. An earlier model may have `given` the columns to use."""
    sample = _runs_of_rows(frame) if table.runs is None else table.runs
    withheld = options.withheld
    candidates = [name for name in options.columns or frame.columns if name not in withheld]
    components = _components(sample, given or candidates, options)
    scales = _rating_scales(sample, frame, set(options.exclude))
    sample = replace_columns(sample, [answer_codes(sample[n], own) for n, own in scales.items()])
    roles = dict.fromkeys(frame.columns, _COMPONENT)
    roles |= judge_columns(sample.drop(components) if components else sample, frame)
    _refuse_personal(roles, [*options.spelled_out - {*options.exclude}, *(given or ())])
    never_used = (Kind.PERSONAL,) if options.geo else (Kind.PERSONAL, Kind.CONSTANT)
    candidates = [name for name in candidates if roles[name].kind not in never_used]
    if given is not None or options.columns is not None:
        used = given or candidates
    elif options.default_columns is not None:
        used = [n for n in candidates if n in options.default_columns or n in options.spelled_out]
    else:
        used = _choose(sample, roles, candidates, options)
    unused = roles.keys() - used
    left_out = {
        name: _reason(role, withheld.get(name), options, given is not None)
        for name, role in roles.items()
        if name in unused
    }
    if not used:
        raise CoveyError(_nothing_to_use(table, options.columns or list(left_out), left_out))
    spare = [name for name in left_out if name not in withheld]
    describing, numbers = _shown_columns(sample, roles, list(left_out), scales, options)
    text = _text_column(sample, roles, used, spare, options)
    return ColumnSelection(
        used, roles, left_out, scales, describing, numbers, _label(sample, roles, spare), text
    )


def run_positions(height: int) -> Ints:
    """Rows from all over a table, in runs so that a row number still counts up."""
    if height <= _JUDGED_RUNS * _RUN_ROWS:
        return np.arange(height)
    starts = np.linspace(0, height - _RUN_ROWS, _JUDGED_RUNS).astype(np.int64)
    return np.add.outer(starts, np.arange(_RUN_ROWS)).ravel()


def _runs_of_rows(frame: pl.DataFrame) -> pl.DataFrame:
    positions = run_positions(frame.height)
    return frame if len(positions) == frame.height else frame[positions]


def _components(sample: pl.DataFrame, names: list[str], options: ColumnOptions) -> list[str]:
    """The columns that together hold a vector, unless the options treat them one by one."""
    if options.scale != "auto" or options.weights:
        return []
    if options.text is not None:
        return component_columns(sample, sample.columns)
    found = component_columns(sample, names)
    return found if options.columns is None or len(found) == len(names) else []


def _rating_scales(
    sample: pl.DataFrame, frame: pl.DataFrame, excluded: set[str]
) -> dict[str, RatingScale]:
    every, common, boxes = {}, {}, {}
    for name, dtype in sample.schema.items():
        is_open = type(dtype) in (pl.String, pl.Boolean) and name not in excluded
        if is_open and sample[name].n_unique() <= MAX_LABELS:
            found = frame[name].drop_nulls().rename("value").value_counts()
            counts = dict(zip(found["value"].cast(pl.String), found["count"], strict=True))
            every[name] = list(counts)
            common[name] = [cell for cell, count in counts.items() if 100 * count > frame.height]
            if len(counts) == 1 and sum(counts.values()) <= _DOMINANT_SHARE * frame.height:
                boxes[name] = masked(found["value"].cast(pl.String))[0]
    # A rare misspelling does not undo a scale. It is warned of, and counts as missing.
    scales = find_scales(common) | find_scales(every)
    # Each option of a multiple-choice question is a column that holds its label or is blank.
    return scales | {name: checkbox_scale(boxes[name]) for name in boxes if len(boxes) > 2}


def _refuse_personal(roles: dict[str, Role], names: list[str]) -> None:
    if personal := sorted(name for name in names if roles[name].kind is Kind.PERSONAL):
        raise CoveyError(
            f"{quoted(personal)} cannot be clustered on or described: contact details and personal "
            "ID numbers never go into the report, the summary or the model. Leave such a column "
            "out of the options. It stays in the labelled rows."
        )


def _choose(
    sample: pl.DataFrame, roles: dict[str, Role], names: list[str], options: ColumnOptions
) -> list[str]:
    """The columns to use among `names`, in order. `roles` is brought in line with the choice."""

    def of_kind(kind: Kind) -> list[str]:
        return [name for name in names if roles[name].kind is kind]

    if vectors := of_kind(Kind.VECTOR):
        components = [name for name in vectors if roles[name] == _COMPONENT]
        return components or [max(vectors, key=lambda name: sample[name].dtype.size)]  # type: ignore[attr-defined]
    _revise_measurements(sample, roles, names, options)
    measurements, categories = of_kind(Kind.MEASUREMENT), of_kind(Kind.CATEGORY)
    prose = [name for name in names if roles[name].is_prose]
    if prose and not measurements and len(set(categories) - set(prose)) < 3:
        return [_longest(sample, prose)]
    usable = [name for name in categories if _has_few_categories(sample[name])]
    used = {*measurements, *(name for name in names if name in options.spelled_out)}
    if not measurements:
        # The clusters of a lone category would only be its own values.
        used.update(usable if len(usable) > 1 else categories if len(categories) > 1 else [])
    elif _categories_take_part(sample, usable, len(measurements), options):
        used.update(usable)
    if not used:
        guessed = [name for name in names if roles[name].is_guess]
        used.update([n for n in guessed if roles[n].kind is not Kind.IDENTIFIER] or guessed)
    return [name for name in names if name in used]


def _revise_measurements(
    sample: pl.DataFrame, roles: dict[str, Role], names: list[str], options: ColumnOptions
) -> None:
    """In `roles`, restore the doubtful columns that are needed, and mark the redundant ones."""

    def measurements() -> list[str]:
        return [name for name in names if roles[name].kind is Kind.MEASUREMENT]

    sparse = [name for name in names if roles[name].kind is Kind.SPARSE]
    sparse = [n for n in sparse if sample[n].count() >= _MIN_PRESENT_SHARE * sample.height]
    if len(sparse) <= len(full := measurements()):
        sparse = predictable_columns(sample, sparse, full)
    roles.update(dict.fromkeys(sparse, MEASUREMENT))
    compares_whole_rows = options.metric in (*BY_DIRECTION, *BY_MATCHING)
    if options.scale == "none" or compares_whole_rows or len(measurements()) < 2:
        guessed = (name for name in names if roles[name].is_guess)
        roles.update(dict.fromkeys(filter(is_coordinate_name, guessed), MEASUREMENT))
    are_coordinates = options.scale == "none" and all(map(is_coordinate_name, measurements()))
    if options.scale == "shares":
        roles.update(total_column(sample.select(measurements())))
    elif not compares_whole_rows and not are_coordinates:
        roles.update(near_duplicates(sample, measurements()))


def _has_few_categories(column: pl.Series) -> bool:
    is_present = column.count() >= _MIN_PRESENT_SHARE * len(column)
    return is_present and column.n_unique() <= _FEW_CATEGORIES + column.has_nulls()


def _categories_take_part(
    sample: pl.DataFrame, categories: list[str], measurements: int, options: ColumnOptions
) -> bool:
    """Whether they are a large part of the table. A few would only split it along their values."""
    if options.scale == "shares" or options.metric == "correlation":
        return False
    count = len(categories)
    if options.metric in BY_MATCHING or count > measurements or count == measurements > 2:
        return True
    # Beside more measurements, a column in which nearly every row is alike does not count.
    counts = (sample[name].drop_nulls().unique_counts().to_numpy() for name in categories)
    varied = sum(each.max() <= _DOMINANT_SHARE * each.sum() for each in counts)
    return bool(varied >= 6 or varied >= max(4, measurements / 2))


def _shown_columns(
    sample: pl.DataFrame,
    roles: dict[str, Role],
    unused: list[str],
    scales: dict[str, RatingScale],
    options: ColumnOptions,
) -> tuple[list[str], list[str]]:
    """The unused columns that describe the clusters: those shown as words or dates, and numbers."""
    hidden, asked = {*options.exclude, options.row_weight}, set(options.describe)
    describing: list[str] = []
    numbers: list[str] = []
    for name in (name for name in unused if name not in hidden):
        kind = roles[name].kind
        if name in asked and kind in (Kind.UNUSABLE, Kind.IDENTIFIER):
            is_number = sample[name].dtype.is_numeric() and kind is not Kind.IDENTIFIER
            kind = Kind.MEASUREMENT if is_number else Kind.CONTEXT
        if kind in (Kind.MEASUREMENT, Kind.SPARSE, Kind.REDUNDANT):
            (describing if name in scales else numbers).append(name)
        elif kind in (Kind.CATEGORY, Kind.CONTEXT, Kind.DATE):
            describing.append(name)
    return describing, numbers


def _reason(role: Role, option: str | None, options: ColumnOptions, is_given: bool) -> str:
    if role.kind is Kind.PERSONAL or (role.reason and option is None):
        return role.reason
    if option is not None:
        return f"it is {'0 ' * (option == '--weights')}in {option}"
    if is_given:
        return "it is not in the model of --like"
    if options.columns is None:
        basis = "recency, frequency and value" if options.default_columns else "the vectors"
        return f"the segments are based on {basis}"
    return f"it is not in {'--geo' if options.geo else '--text' if options.text else '--columns'}"


def _nothing_to_use(table: Table, names: list[str], left_out: dict[str, str]) -> str:
    if table.frame.height == 1:
        return f"There is only one row to cluster in {table.name}. It takes two."
    reasons = "; ".join(f"{name!r}: {left_out[name]}" for name in names[:8])
    return (
        f"There is no numeric column to cluster on in {table.name} ({reasons}"
        f"{'; ...' if len(names) > 8 else ''}). --columns can name other columns, and --text a "
        "column of free text."
    )


def _text_column(
    sample: pl.DataFrame,
    roles: dict[str, Role],
    used: list[str],
    spare: list[str],
    options: ColumnOptions,
) -> str | None:
    if options.text is not None or (len(used) == 1 and roles[used[0]].is_prose):
        return used[0]
    prose = [name for name in spare if roles[name].is_prose]
    return _longest(sample, prose) if prose and roles[used[0]].kind is Kind.VECTOR else None


def _longest(sample: pl.DataFrame, names: list[str]) -> str:
    return max(names, key=lambda name: (sample[name].str.len_chars().sum(), name))


def _label(sample: pl.DataFrame, roles: dict[str, Role], names: list[str]) -> str | None:
    """The column that best names the rows: names before IDs, and the first of equals."""
    ranks = {}
    for name in names:
        if roles[name].kind is Kind.IDENTIFIER and 2 * sample[name].n_unique() > sample.height:
            cells = sample[name].drop_nulls().head(200).cast(pl.String)
            if 2 * (masked(cells) != cells).sum() > len(cells):  # they could be phone numbers
                continue
            is_text = sample[name].dtype == pl.String
            is_short = np.median(cells.str.len_chars().to_numpy()) <= 50
            is_wordy = 2 * cells.str.contains("[0-9]{2}").sum() < len(cells)
            ranks[name] = is_text * (bool(is_short), is_wordy, _NAME.occur_in(name))
    return max(ranks, key=ranks.__getitem__, default=None)
