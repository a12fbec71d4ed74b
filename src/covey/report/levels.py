"""The levels side by side, with ribbons from each segment to the finer ones that it splits into."""

from typing import NamedTuple

import numpy as np

from covey.analysis.registry import METHODS
from covey.analysis.result import MOST_FLOWING_CLUSTERS, LevelSummary, Result
from covey.core.words import count, percent, short
from covey.report import style, wording
from covey.report.style import Key
from covey.report.text import wrap

_LEVELS_ACROSS = 3
_NAME_LENGTH, _LETTERS_PER_LINE = 80, 28
# Pixels: a line of text, a box's margin, and the height divided among the boxes by their sizes.
_LINE_HEIGHT, _SPACE, _SHARED_HEIGHT = 15, 6, 200
_LEAST_FLOW = 0.02  # of the smaller of two segments


class Box(NamedTuple):
    number: int  # the segment's number, or the next one for the box of all the rest
    is_rest: bool
    name: str
    share: str
    origin: str  # which of the previous level's segments it comes from
    colour: str
    top: float
    height: float


class Ribbon(NamedTuple):
    path: str  # for SVG, 100 units wide
    colour: str


class LevelColumn(NamedTuple):
    title: str
    details: str
    boxes: list[Box]
    ribbons: list[Ribbon]  # from the column on its left
    height: float


def level_rows(result: Result, key: Key) -> list[list[LevelColumn]]:
    """A few levels to a row. Each row starts with the level that the last one ended with."""
    levels = result.levels
    starts = range(0, len(levels) - 1, _LEVELS_ACROSS - 1)
    return [_columns(levels[start : start + _LEVELS_ACROSS], result, key) for start in starts]


def _columns(levels: tuple[LevelSummary, ...], result: Result, key: Key) -> list[LevelColumn]:
    height = max(sum(_least_heights(level)) for level in levels) + _SHARED_HEIGHT
    columns: list[LevelColumn] = []
    for level in levels:
        fit, is_chosen = level.fit, level is result.level
        previous = columns[-1].boxes if columns else []
        boxes = _boxes(level, height, key if is_chosen else None, previous)
        details = [METHODS[fit.method].title]
        details += [wording.VERDICT_WORDS[fit.verdict.kind]] if fit.verdict else []
        details += [] if level.stability is None else [wording.stability_word(level.stability)]
        title = count(fit.k, "segment") + (" (this report)" if is_chosen else f" (-k {fit.k})")
        ribbons = _ribbons(level, columns[-1].boxes, boxes) if columns else []
        columns.append(LevelColumn(title, ", ".join(details), boxes, ribbons, height))
    return columns


def _names(level: LevelSummary) -> list[str]:
    """Of the first few segments and, last, of all the other rows if there are any."""
    names = [short(name, _NAME_LENGTH) for name in level.names[:MOST_FLOWING_CLUSTERS]]
    more = level.fit.k - len(names)
    rest = [f"{more:,} more"] * bool(more) + ["noise"] * bool(level.fit.noise)
    return [*names, ", and ".join(rest)] if rest else names


def _least_heights(level: LevelSummary) -> list[int]:
    """Room for each box's name and figures, and for the space below it."""
    lines = (len(wrap(f"00 {name}", _LETTERS_PER_LINE)) + 1 for name in _names(level))
    return [_LINE_HEIGHT * each + 2 * _SPACE for each in lines]


def _boxes(level: LevelSummary, height: float, key: Key | None, previous: list[Box]) -> list[Box]:
    """Only the chosen level has a `key`, and so colours."""
    k, names, least = min(level.fit.k, MOST_FLOWING_CLUSTERS), _names(level), _least_heights(level)
    shares = [*level.shares[:k].tolist(), 1 - level.shares[:k].sum()]
    texts = wording.level_shares(level)
    if k < level.fit.k:
        texts[k] = percent(shares[k])
    spare = height - sum(least)
    order = list(range(len(names)))
    if previous and level.flows is not None:  # each goes beside its sources, so few ribbons cross
        flows = level.flows[[box.number for box in previous], :k]
        sources = np.arange(len(previous)) @ flows / np.maximum(flows.sum(axis=0), 1e-12)
        order[:k] = sources.argsort(kind="stable").tolist()
    boxes, top = [], 0.0
    for index in order:
        colour = key.colour(index) if key and index < k else style.GREY
        origin = _origin(level, index) if previous else ""
        own_height = round(least[index] - _SPACE + spare * shares[index], 1)
        boxes.append(
            Box(index, index == k, names[index], texts[index], origin, colour, top, own_height)
        )
        top = round(top + own_height + _SPACE, 1)
    return boxes


def _origin(level: LevelSummary, index: int) -> str:
    assert level.flows is not None
    sources = level.flows[:, index] / (level.flows[:, index].sum() or 1)
    main = [n for n in np.argsort(-sources, kind="stable")[:2].tolist() if sources[n] >= 0.1]
    rest = len(sources) - 1
    return ", ".join(f"{percent(sources[n])} from {'the rest' if n == rest else n}" for n in main)


def _ribbons(level: LevelSummary, sources: list[Box], targets: list[Box]) -> list[Ribbon]:
    assert level.flows is not None
    flows = level.flows[np.ix_([box.number for box in sources], [box.number for box in targets])]
    out, into = flows.sum(axis=1, keepdims=True), flows.sum(axis=0, keepdims=True)
    # Each ribbon's lower edge, as a share of the box that it leaves and of the one that it enters.
    left, right = flows.cumsum(axis=1), flows.cumsum(axis=0)
    ribbons = []
    for row, column in np.argwhere(flows > _LEAST_FLOW * np.minimum(out, into)).tolist():
        source, target, steps = sources[row], targets[column], np.array([flows[row, column], 0])
        a, b = source.top + source.height * (left[row, column] - steps) / out[row, 0]
        c, d = target.top + target.height * (right[row, column] - steps) / into[0, column]
        path = (
            f"M0 {a:.1f}C50 {a:.1f} 50 {c:.1f} 100 {c:.1f}V{d:.1f}C50 {d:.1f} 50 {b:.1f} 0 {b:.1f}Z"
        )
        colour = target.colour if source.colour == style.GREY else source.colour
        ribbons.append(Ribbon(path, colour))
    return ribbons
