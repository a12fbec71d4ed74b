"""Finds the rows that sum up others: totals, statistics, and groups of countries."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from covey.core.arrays import Floats, Ints, Mask
from covey.files.table import Table, text_columns
from covey.files.words import TOTAL_LABEL, TOTAL_MENTION
from covey.prepare.columns import as_block, extremes

Categories = Mapping[str, Sequence[str]]  # by column

AGGREGATE_ROW = "aggregate of countries"
TOTAL_ROW = "total row"

_EDGE_ROWS = 3
_MAX_SEARCHED_ROWS = 50_000
_MAX_SEARCHED_CELLS = 3_000_000
_FIRST_ROWS = 1000
_LONGEST_LABEL = 60
_MAX_COLUMNS = 60
_TOLERANCE = 2e-3  # published totals are rounded apart from their parts
_MIN_PARTS = 5
_LEAST_NAMES = 15  # in fewer rows, a column of categories may have no repeats either
# These are ordinary categories too, so they count only once, and at either end of a table.
_AVERAGE_LABEL = (
    r"(?i)^\s*(?:(?:\w+ )?average|avg|mean|median|overall|all|world|national|durchschnitt"
    r"|mittelwert|moyenne|promedio|m[eé]dia|среднее|평\s*균|平\s*均值?)[\s:.]*$"
)
# Max is also a name and SD a state, so these count only beside an average at the foot of a table.
_STATISTIC_LABEL = (
    r"(?i)^\s*(?:min(?:imum)?|max(?:imum)?|range|count|n|s\.?[de]|sem|cv|var(?:iance)?|std"
    r"|(?:std?|standard)\.? ?(?:dev|deviation|error)"
    r"|표준\s*편차|标准差|최[대소]값?|最[大小]值)[\s:.]*$"
)
_LABELS = (TOTAL_LABEL, TOTAL_MENTION, _AVERAGE_LABEL, _STATISTIC_LABEL)
_ANY_LABEL = "|".join(f"(?:{pattern})" for pattern in _LABELS)
_ALSO_ANSWERS = slice(2, None)  # the last two of them

_MIN_COUNTRIES = 3
_PROBED_ROWS = 2000

# Enough to recognise a column of countries. The rest need not be known.
_COUNTRIES = """
    afghanistan, albania, algeria, angola, argentina, australia, austria, bangladesh, belgium,
    bolivia, brazil, bulgaria, cambodia, cameroon, canada, chad, chile, china, colombia, croatia,
    cuba, czechia, denmark, ecuador, egypt, estonia, ethiopia, finland, france, germany, ghana,
    greece, haiti, hungary, iceland, india, indonesia, iran, iraq, ireland, israel, italy, japan,
    kazakhstan, kenya, latvia, lithuania, malaysia, mali, mexico, morocco, mozambique, nepal,
    netherlands, new zealand, niger, nigeria, norway, pakistan, peru, philippines, poland, portugal,
    romania, russia, rwanda, saudi arabia, senegal, singapore, slovenia, south africa, south korea,
    spain, sri lanka, sudan, sweden, switzerland, tanzania, thailand, tunisia, turkey, uganda,
    ukraine, united kingdom, united states, uruguay, vietnam, zambia, zimbabwe,
    afg, arg, aus, bra, chn, deu, egy, esp, fra, gbr, idn, ind, ita, jpn, ken, kor, mex, nga, usa,
    deutschland, frankreich, italien, spanien, allemagne, espagne, alemania, francia, italia,
    한국, 대한민국, 미국, 일본, 중국, 독일, 프랑스, 영국, 인도, 캐나다, 브라질, 베트남, 이탈리아,
    中国, 美国, 日本, 韩国, 德国, 法国, 英国, 印度, 加拿大, 巴西, 越南, 意大利, 俄罗斯
"""
_AGGREGATE = (
    r"(?i)(?-u:\b)(?:world|global|income|countries|economies|regions|members|small states|dividend"
    r"|developed|developing|fragile|excluding|excl|aggregates?|euro ?(?:area|zone)|european union"
    r"|african union|oecd|opec|asean|brics|g ?(?:7|8|20)|e[ua][ -]?[0-9]{2}|efta|ida|ibrd|hipc"
    r"|africa|americas?|asia|europe|eurasia|oceania|caribbean|pacific|mediterranean|middle east"
    r"|melanesia|polynesia|australia ?(?:and|&|/) ?new zealand|not classified"
    r"|international (?:transport|aviation|shipping))(?-u:\b)"
    r"|^(?:eu|cis|wld|hic|lic|mic|lmc|umc|lmy|euu|emu|oed|arb|eas|eap|ecs|eca|lcn|lac|mea|mna|nac"
    r"|sas|ssf|ssa|ldc|hpc|afe|afw|owid_wrl|welt|monde|mundo|europa)$|^eu27"
    r"|세계|소득|유럽|유로|^(?:동|서|남|동남|중앙)?아시아$|^아프리카$|[북남]아메리카|오세아니아"
    r"|世界|全球|收入|欧盟|欧元区|[亚欧非美洋]洲|经合组织"
)
# Countries and territories that hold one of those words.
_NO_AGGREGATE = (
    r"(?i)^(?:(?:rep\S* of )?south africa|united states of america|caribbean netherlands"
    r"|french polynesia|.*\((?:part of|excl\S*) .*(?:kosovo|tai|hong|sar).*\))$"
)


def find_summary_rows(
    table: Table, country_column: str | None, categories: Categories | None = None
) -> dict[str, Mask]:
    """The rows that sum up others, by reason. Known `categories` never label an average."""
    found = {}
    if country_column in table.frame.columns:
        found[AGGREGATE_ROW] = _aggregate_rows(table.frame[country_column])
    return found | {TOTAL_ROW: find_totals(table, categories)}


def find_totals(table: Table, categories: Categories | None = None) -> Mask:
    """The totals, subtotals and statistics, by their labels and by their arithmetic."""
    height = table.frame.height
    indices = [index for index, dtype in enumerate(table.frame.dtypes) if dtype.is_numeric()]
    numbers = [table.frame.to_series(index) for index in indices[:_MAX_COLUMNS]]
    if not numbers or height < 3:
        return np.zeros(height, bool)
    named, mentioned, summary, statistic = _labelled(table, categories or {})
    at_edge = np.zeros(height, bool)
    at_edge[:_EDGE_ROWS] = at_edge[-_EDGE_ROWS:] = True
    totals = np.zeros(height, bool)
    for labelled in (named, summary):
        if not (labelled & ~at_edge).any():
            totals |= labelled
    if statistic.any():
        foot = np.logical_and.accumulate((named | summary | statistic)[::-1])[::-1]
        totals |= foot & (foot & summary).any() & (foot & statistic).any()
    values = _amounts(numbers) if mentioned.any() or height <= _MAX_SEARCHED_ROWS else None
    if values is not None and values.size:
        if mentioned.any():
            totals |= _labelled_sums(values, mentioned) | _category_totals(values, named)
        if height <= _MAX_SEARCHED_ROWS and table.frame.width > len(numbers):
            totals[~totals] = _unlabelled_subtotals(values[~totals])
    if 3 * totals.sum() > 2 * height:
        return np.zeros(height, bool)
    totals[_grand_totals(numbers, np.flatnonzero(at_edge & ~totals), totals)] = True
    return totals


def _amounts(numbers: list[pl.Series]) -> Floats:
    """The columns that could be added up, each in units of its largest value."""
    amounts = [c for c in reversed(numbers) if (ends := extremes(c))[0] >= 0 and ends[1] > 0]
    amounts = amounts[: _MAX_SEARCHED_CELLS // len(numbers[0]) + 1]
    if not amounts:
        return np.empty((len(numbers[0]), 0))
    values = np.fmax(as_block(pl.DataFrame(amounts)), 0).T  # a missing value adds nothing
    return values / values.max(axis=0)


def _labelled(table: Table, categories: Categories) -> Mask:
    """The rows that are called a total, mention one, or are called an average or a statistic."""
    found = np.zeros((len(_LABELS), table.frame.height), bool)
    # "Average" and "ALL" are also answers. Outside a column of names, they must be alone in a row.
    if_alone = np.zeros_like(found[_ALSO_ANSWERS])
    labels = [(column, None) for column in text_columns(table.frame)]
    among_numbers = [(cells["cell"], cells["row"]) for cells in table.non_numbers.values()]
    for cells, rows in [*labels, *among_numbers]:
        hits = cells.str.contains(_ANY_LABEL) & (cells.str.len_bytes() <= _LONGEST_LABEL)
        if not 0 < hits.sum() < table.frame.height:  # "Total" on every row sets none apart
            continue
        indices = (hits.arg_true() if rows is None else rows.filter(hits)).to_numpy()
        matches = _match_labels(cells.filter(hits), categories.get(cells.name, ()))
        if rows is None and not _holds_names(cells.filter(~hits)):
            if_alone[:, indices] |= matches[_ALSO_ANSWERS]
            matches[_ALSO_ANSWERS] = False
        found[:, indices] |= matches
    doubtful = np.flatnonzero(if_alone.any(axis=0))
    alone = _rows_with_only_labels(table.frame, doubtful)
    found[_ALSO_ANSWERS, alone] |= if_alone[:, alone]
    found[1] |= found[0]
    return found


def _match_labels(cells: pl.Series, categories: Sequence[str]) -> Mask:
    """For each of `_LABELS`, the cells that match it. A known category is no average."""
    matches = np.array([cells.str.contains(pattern).to_numpy() for pattern in _LABELS])
    if categories:
        known = [category.lower() for category in categories]
        matches[_ALSO_ANSWERS] &= ~cells.str.to_lowercase().is_in(known).to_numpy()
    return matches


def _rows_with_only_labels(frame: pl.DataFrame, rows: Ints) -> Ints:
    """Those of `rows` that hold no other text."""
    for column in text_columns(frame):
        if len(rows):
            cells = column.gather(rows)
            is_text = cells.str.contains(r"\w") & ~cells.str.contains(_ANY_LABEL)
            rows = rows[~is_text.fill_null(False).to_numpy()]
    return rows


def _holds_names(cells: pl.Series) -> bool:
    return len(cells) >= _LEAST_NAMES and 2 * cells.n_unique() > len(cells)


def _agrees(total: Floats, parts: Floats) -> Mask:
    return (total > 0) & (np.abs(total - parts) <= _TOLERANCE * total)


def _labelled_sums(values: Floats, mentioned: Mask) -> Mask:
    """Which rows that speak of a total are one. Total is also an oil company and a cereal."""
    rows = np.flatnonzero(mentioned)
    running = np.cumsum(np.where(mentioned[:, None], 0, values), axis=0)
    between = np.diff(running[rows], axis=0, prepend=0, append=running[-1:])
    is_grand = _agrees(values[rows], running[-1:])
    is_sum = is_grand | _agrees(values[rows], between[:-1]) | _agrees(values[rows], between[1:])
    # Equalling one neighbour proves nothing, so the rows must also be large.
    is_large = np.median(values[rows], axis=0) > 1.2 * np.median(values, axis=0)
    found = np.zeros(len(values), bool)
    found[rows] = is_grand.any(axis=1) | (is_large & (is_sum.mean(axis=0) > 0.5)).any()
    return found


def _category_totals(values: Floats, named: Mask) -> Mask:
    """Totals over a category, such as both sexes, may lie far from their parts but are larger."""
    if not 1 < named.sum() < len(named):
        return np.zeros_like(named)
    larger = np.median(values[named], axis=0) > 1.7 * np.median(values[~named], axis=0)
    return named & (larger.mean() >= 0.3)


def _unlabelled_subtotals(values: Floats) -> Mask:
    """Regions listed among their districts: sums of adjacent rows that cover the whole table."""
    height, width = values.shape
    if width >= 2 and height > _MIN_PARTS:
        for anchor in np.argsort(np.median(values, axis=0))[:3]:
            for step in (1, -1):
                rows, stops = _sums_of_next_rows(values[::step], int(anchor))
                # A country also sums the rows after it, but those hold subtotals already.
                inner = stops <= np.append(rows[1:], height)
                rows, stops = rows[inner], stops[inner]
                if len(rows) > 1 and (stops - rows).sum() >= 0.8 * height:
                    found = np.zeros(height, bool)
                    found[::step][rows] = True
                    return found
    return np.zeros(height, bool)


def _sums_of_next_rows(values: Floats, anchor: int) -> tuple[Ints, Ints]:
    """The rows that equal the sum of two or more rows after them, and where those rows stop."""
    running = np.cumsum(values, axis=0)
    reach = running[:, anchor] + values[:, anchor] * (1 - _TOLERANCE)
    last = np.minimum(np.searchsorted(running[:, anchor], reach), len(values) - 1)
    rows = np.flatnonzero(last > np.arange(len(values)) + 1)
    agreed = _agrees(values[rows], running[last[rows]] - running[rows]).sum(axis=1)
    rows = rows[agreed >= max(2, values.shape[1] / 3)]
    return rows, last[rows] + 1


@np.errstate(over="ignore", invalid="ignore")
def _grand_totals(numbers: list[pl.Series], rows: Ints, known: Mask) -> Ints:
    """Which of `rows` equal the sum of all the others, whatever they are called."""
    agreed = np.zeros(len(rows), int)
    subtotals = np.flatnonzero(known)
    candidates = as_block(pl.DataFrame(numbers)[rows])
    for column, totals in zip(numbers, candidates, strict=True):
        if not (4 * totals > column.head(_FIRST_ROWS).cast(pl.Float64).sum()).any():
            continue  # far too small, which spares adding up a long column
        column = column.cast(pl.Float64)
        parts = float(column.sum()) - float(column.gather(subtotals).sum()) - totals
        agrees = _agrees(totals, parts)
        if agrees.any() and (column >= 0).all() and (column > 0).sum() > _MIN_PARTS:
            agreed += agrees
    # One column is weak evidence, unless the row is the very first or last.
    is_end = (rows == 0) | (rows == len(known) - 1)
    return rows[(agreed > 1) | ((agreed == 1) & is_end & (len(known) > 15) & (len(numbers) > 1))]


def find_country_column(frame: pl.DataFrame) -> str | None:
    """The column of a table of statistics by country, with a row for each, or for each year.

    In a log of sales, a country of "Europe" is only a vague entry. There, some countries have far
    more rows than others.
    """
    countries = [" ".join(name.split()) for name in _COUNTRIES.split(",")]
    found = {}
    for column in text_columns(frame):
        probe = column.gather_every(len(column) // _PROBED_ROWS + 1).drop_nulls().unique()
        known = int(probe.str.to_lowercase().is_in(countries).sum())
        if known >= max(_MIN_COUNTRIES, len(probe) / 25):
            counts = column.drop_nulls().unique_counts().to_numpy()
            if 2 * np.median(counts) >= np.quantile(counts, 0.9):
                found[column.name] = known
    return max(found, key=found.__getitem__, default=None)


def _aggregate_rows(countries: pl.Series) -> Mask:
    """Rows such as "World" and "High income", which statistics list among the countries."""
    cells = countries.cast(pl.String)
    names = cells.drop_nulls().unique()
    names = names.filter(names.str.contains(_AGGREGATE) & ~names.str.contains(_NO_AGGREGATE))
    return cells.is_in(names.to_list()).fill_null(False).to_numpy()
