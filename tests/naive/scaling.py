"""Each scaling of a list of columns, in plain Python."""

import math
import statistics


def standard(column):
    mean, deviation = statistics.fmean(column), statistics.stdev(column)
    return [(value - mean) / deviation for value in column]


def minmax(column):
    return [(value - min(column)) / (max(column) - min(column)) for value in column]


def robust(column):
    lower, median, upper = statistics.quantiles(column, method="inclusive")
    return [(value - median) / (upper - lower or statistics.stdev(column)) for value in column]


def auto(column):
    """For a column without strays, and without a heavy negative tail."""
    mean, deviation = statistics.fmean(column), statistics.pstdev(column)
    if min(column) >= 0 and statistics.fmean(((v - mean) / deviation) ** 3 for v in column) > 1:
        unit = statistics.median(value for value in column if value > 0)
        column = [math.log1p(value / unit) for value in column]
    return [max(-4, min(4, score)) for score in standard(column)]


def scaled_rows(columns, scale):
    if scale == "shares":
        return [[value / sum(row) for value in row] for row in zip(*columns, strict=True)]
    transform = {"standard": standard, "minmax": minmax, "robust": robust, "auto": auto}
    return list(zip(*map(transform.get(scale, list), columns), strict=True))
