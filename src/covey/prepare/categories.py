"""Cells as categories, with one spelling for each: "Retail", "RETAIL" and "retail." are one."""

from collections.abc import Sequence

import polars as pl

from covey.core.errors import CoveyError

_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
LONGEST_CODE = 2  # letter case can tell such short values apart, as in the genotypes AA, Aa and aa


def as_categories(column: pl.Series) -> pl.Series:
    """Cells as text, spelled alike whether a file held 1 or 1.0, TRUE or true."""
    if column.dtype.is_nested():
        raise CoveyError(f"{column.name!r} should hold categories, but holds vectors.")
    text = column.cast(pl.String)
    if column.dtype.is_numeric():
        return text.str.strip_suffix(".0") if column.dtype.is_float() else text
    return text.replace(_BOOLEANS) if text.is_in(list(_BOOLEANS)).any() else text


def _spelling_keys(values: Sequence[str] | pl.Series) -> pl.Series:
    """What all the spellings of each value have in common."""
    plain = pl.Series("key", values, pl.String).str.normalize("NFKC").str.strip_suffix(".")
    return plain.str.to_lowercase().zip_with(plain.str.len_chars() > LONGEST_CODE, plain)


def in_commonest_spelling(cells: pl.Series) -> pl.Series:
    """Spellings stay apart if one has capitals inside a word, as the genotype AaBb does."""
    values = cells.unique().drop_nulls()
    if _spelling_keys(values).n_unique() == len(values):
        return cells
    found = cells.drop_nulls().rename("value").value_counts()
    found = found.sort("count", "value", descending=[True, False])
    value, key = pl.col("value"), _spelling_keys(found["value"])
    found = found.with_columns(key).filter(~value.str.contains(r"\p{Ll}\p{Lu}").any().over("key"))
    usual = found.select(value.first().over("key")).to_series()
    return cells.replace(found["value"], usual)


def by_spelling_key(categories: Sequence[str]) -> dict[str, str]:
    """The categories that share their key with no other, so that any spelling can mean them."""
    keys = _spelling_keys(categories)
    return {k: c for k, c, alone in zip(keys, categories, keys.is_unique(), strict=True) if alone}


def in_known_spelling(cells: pl.Series, categories: Sequence[str]) -> tuple[pl.Series, list[str]]:
    """The cells spelled as the categories are, and the values that are none of the categories."""
    values = cells.unique(maintain_order=True).drop_nulls()
    others = [value for value in values if value not in categories]
    if not others:
        return cells, []
    known, keys = by_spelling_key(categories), _spelling_keys(others)
    respelled = {value: known[key] for value, key in zip(others, keys, strict=True) if key in known}
    unseen = [value for value in others if value not in respelled]
    return cells.replace(respelled) if respelled else cells, unseen
