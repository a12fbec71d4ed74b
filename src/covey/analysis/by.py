"""Decides whether to cluster a log's lines or its customers, and fits the options to the latter."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from covey.analysis.options import Options
from covey.analysis.result import Result
from covey.core.errors import CoveyError
from covey.files.source import LocalSource, Source
from covey.files.table import Table
from covey.model.entities import Entities
from covey.model.model import Model
from covey.prepare.options import find_columns
from covey.prepare.rollup import plan_rollup, suggest_key

_PLANNING_ROWS = 100_000


def find_entities(source: Source, options: Options, earlier: Model | None) -> Entities | None:
    """None if the rows themselves are to be clustered."""
    excluded = _own_columns(header := source.without_rows(), options.exclude)
    if earlier is not None:
        rollup = earlier.rollup and earlier.rollup.without(excluded)
        return replace(earlier, rollup=rollup).entities_of(source)
    if _keeps_rows(options, header):
        return None
    named = [*(options.columns or ()), *(options.describe or ()), *(options.weights or ())]
    lines, wanted = source.some_rows(_PLANNING_ROWS), _own_columns(header, named)
    rollup = plan_rollup(lines, options.by, excluded, source.height, wanted)
    return None if rollup is None else Entities.of(source, rollup)


def key_suggestions(table: Table, options: Options) -> list[str]:
    """For a table that was not rolled up, although one of its keys repeats."""
    if options.by is not None or _keeps_rows(options, table):
        return []
    return list(filter(None, [suggest_key(table, _own_columns(table, options.exclude))]))


def options_for(entities: Entities, options: Options) -> Options:
    """With each column of the log replaced by the columns that were made from it."""
    header, rollup = entities.log.without_rows(), entities.rollup

    def translated(names: list[str] | None, *, required: bool = True) -> list[str]:
        found = []
        for name in names or []:
            of_log = _own_columns(header, [name])
            made = [new for old in of_log for new in rollup.made_from(old)]
            made = [new for new in made if new in entities.table.frame]
            found += made if made or (of_log and not required) else [name]
        return found

    weights = {new: w for old, w in (options.weights or {}).items() for new in translated([old])}
    return replace(
        options,
        columns=translated(options.columns) or None,
        describe=translated(options.describe) or None,
        exclude=translated(options.exclude, required=False) or None,
        weights=weights or None,
    )


def with_typical_lines(result: Result, entities: Entities) -> Result:
    """`Analysis.table` is the log, so each typical customer is given by their first line."""
    if not isinstance(entities.log, LocalSource):
        return result
    owners = entities.per_line(np.arange(entities.table.frame.height), fill=-1)
    first_lines = np.empty(entities.table.frame.height + 1, np.int64)
    first_lines[owners[::-1]] = np.arange(len(owners))[::-1]
    profiles = [
        replace(each, typical_rows=tuple(first_lines[list(each.typical_rows)].tolist()))
        for each in result.profiles
    ]
    lines = [list(each.typical_rows) for each in profiles]
    return replace(result, profiles=tuple(profiles), typical_source_rows=lines)


def _keeps_rows(options: Options, header: Table) -> bool:
    """Options that name a log's own columns are about its lines, unless --by says otherwise."""
    if options.by is not None:
        return options.by.lower() == "none"
    named = [*(options.columns or ()), *(options.weights or ())]
    is_about_lines = options.geo or options.text or options.row_weight or options.init is not None
    return bool(is_about_lines or _own_columns(header, named))


def _own_columns(table: Table, names: list[str] | None) -> list[str]:
    found: list[str] = []
    for name in names or []:
        with suppress(CoveyError):
            found += find_columns(table, [name])
    return found
