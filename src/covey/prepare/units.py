"""Brings new rows into the unit that a column had when it was fitted."""

import polars as pl

# Units as the number reader names them, which is without a plural's s.
_SECONDS = {
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hour"], 3600),
    "day": 86400,
}
_INCHES = {"inches": 1, "ft": 12}


def in_fitted_unit(
    values: pl.Series, unit: str | None, fitted: str | None
) -> tuple[pl.Series, list[str]]:
    """A few rows of 1h 30m may all be like 2h, and so be read in hours. Also gives warnings."""
    if unit is None or fitted is None or unit == fitted:
        return values, []
    for sizes in (_SECONDS, _INCHES):
        if unit in sizes and fitted in sizes:
            return values * sizes[unit] / sizes[fitted], []
    return values, [
        f"{values.name!r} is in {unit!r}, but the fitted rows were in {fitted!r}. Its numbers "
        "were taken as they are."
    ]
