"""A Result for programs: the contents of summary.json, and the profile table as a frame."""

from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from covey import __version__
from covey.analysis.result import LevelSummary, Profile, Result
from covey.files.table import unique_names

MOST_COLUMNS = 1000  # a wider table has figures in the summary only for its strongest drivers
_STATISTICS = {
    "number": "mean",
    "year": "mean",
    "date": "mean year",
    "share": "mean share of the row's total",
    "flag": "share",
    "scale": "mean position on the scale",
    "category": "share",
}


def summary(result: Result) -> dict[str, Any]:
    """Only what JSON can hold."""
    data, fit, silhouette = result.data, result.clustering, result.scores.silhouette
    drivers = dict(islice(result.drivers.items(), MOST_COLUMNS))
    leading = list(drivers or data.columns_used[:MOST_COLUMNS])

    def narrowed(figures: dict[str, float]) -> dict[str, float]:
        if len(data.columns_used) <= MOST_COLUMNS:
            return dict(figures)
        return {name: figures[name] for name in leading if name in figures}

    def of_profile(profile: Profile) -> dict[str, Any]:
        movement = result.movements[profile.cluster] if result.movements else None
        return vars(profile) | {
            "centre": narrowed(profile.centre),
            "spread": narrowed(profile.spread),
            "contrast": narrowed(profile.contrast),
            "traits": [asdict(trait) for trait in profile.traits],
            "rule": profile.rule and asdict(profile.rule),
            "typical_rows": result.typical_source_rows[profile.cluster],
            "movement": movement and movement._asdict(),
        }

    return {
        "source": data.source,
        "unit": data.row_noun,
        "rows": data.rows,
        "rows_used": data.rows_used,
        "rows_set_aside": data.set_aside,
        "rows_described": len(fit.labels),
        "row_weight": data.row_weight,
        "columns_used": data.columns_used,
        "columns_left_out": data.columns_left_out,
        "columns_downweighted": data.downweighted,
        "encoding": data.encoding,
        "scale": data.scale,
        "method": fit.method,
        "parameters": fit.parameters,
        "k": fit.k,
        "names": result.level.names,
        "sizes": result.level.sizes,
        "noise": fit.noise,
        "outliers": int(np.count_nonzero(result.scores.outlier)),
        "verdict": result.verdict.kind,
        "explanation": result.verdict.explanation,
        "stability": result.level.stability,
        "silhouette": silhouette and silhouette.score,
        "silhouette_error": silhouette and silhouette.error,
        "hopkins": result.hopkins,
        "warnings": list(result.warnings),
        "levels": [_of_level(level, level.fit is fit) for level in result.levels],
        "drivers": drivers,
        "reasons": list(result.reasons),
        "runners_up": [asdict(runner_up) for runner_up in fit.runners_up],
        "k_picks": result.k_choice and result.k_choice.picks,
        "profiles": [of_profile(profile) for profile in result.profiles],
        "fitted_centres": result.fitted_centres and list(map(narrowed, result.fitted_centres)),
        "notes": list(result.notes),
        "decisions": [asdict(decision) for decision in data.decisions],
        "command": result.repeat_command,
        "covey_version": __version__,
    }


def _of_level(level: LevelSummary, is_chosen: bool) -> dict[str, Any]:
    return {
        "k": level.fit.k,
        "chosen": is_chosen,
        "method": level.fit.method,
        "verdict": level.fit.verdict and level.fit.verdict.kind,
        "stability": level.stability,
        "names": level.names,
        "sizes": level.sizes,
    }


def profile_frame(result: Result) -> pl.DataFrame:
    """A row for each column or category. The clusters' columns bear their names."""
    table, labels = result.table, ["column", "category", "statistic", "overall"]
    names = unique_names(result.level.names, taken=labels)
    texts: dict[str, list[Any]] = {
        "column": [line.column for line in table.lines],
        "category": [line.category for line in table.lines],
        "statistic": [_STATISTICS[line.kind] for line in table.lines],
    }
    figures = zip(["overall", *names], [table.overall, *table.values.T], strict=True)
    return pl.DataFrame(
        [
            *(pl.Series(name, values, pl.String) for name, values in texts.items()),
            *(pl.Series(name, values, nan_to_null=True) for name, values in figures),
        ]
    )
