"""The contents of summary.json, and the columns that are added to a table's rows."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from covey import __version__
from covey.analysis.findings import Findings, Profile
from covey.core.arrays import Floats
from covey.model.model import Assignment
from covey.model.rules import NearestCentre
from covey.prepare.preparation import PreparedRows


def summary(findings: Findings) -> dict[str, Any]:
    """Only what JSON can hold."""
    clustering, silhouette = findings.clustering, findings.scores.silhouette
    prepared, choice = findings.prepared, findings.k_choice
    return {
        "source": findings.source,
        "rows": findings.rows,
        "rows_used": findings.rows_used,
        "rows_set_aside": findings.set_aside,
        "rows_described": len(clustering.labels),
        "columns_used": prepared.columns_used,
        "columns_left_out": prepared.columns_left_out,
        "encoding": prepared.table.encoding,
        "scale": prepared.preparation.scale,
        "method": clustering.method,
        "parameters": clustering.parameters,
        "k": clustering.k,
        "sizes": [profile.size for profile in findings.profiles],
        "noise": findings.noise_rows,
        "outliers": int(np.count_nonzero(findings.scores.outlier)),
        "verdict": findings.verdict.kind,
        "explanation": findings.verdict.explanation,
        "silhouette": silhouette and silhouette.score,
        "silhouette_error": silhouette and silhouette.error,
        "hopkins": findings.hopkins,
        "warnings": list(findings.warnings),
        "reasons": list(findings.reasons),
        "runners_up": [asdict(runner_up) for runner_up in findings.runners_up],
        "k_picks": choice and choice.picks,
        "profiles": [_profile(profile, findings) for profile in findings.profiles],
        "fitted_centres": _fitted_centres(findings),
        "notes": list(findings.notes),
        "decisions": [asdict(decision) for decision in prepared.decisions],
        "command": findings.repeat_command,
        "covey_version": __version__,
    }


def analysis_columns(findings: Findings) -> dict[str, np.ndarray]:
    """What clusters.csv adds to each row that was clustered."""
    clustering, scores = findings.clustering, findings.scores
    columns = {
        "cluster": clustering.labels,
        "silhouette": scores.silhouette and _score(scores.silhouette.values),
        "distance": _distance(scores.distances),
        "inner": scores.inner,
        "outlier": scores.outlier,
        "strength": _score(clustering.strengths),
        "outlier_score": _score(clustering.outlier_scores),
    }
    known = {name: values for name, values in columns.items() if values is not None}
    return known | _membership_columns(clustering.memberships)


def assignment_columns(assignment: Assignment) -> dict[str, np.ndarray]:
    columns = {
        "cluster": assignment.clusters,
        "distance": _distance(assignment.distances),
        "far": assignment.is_far,
    }
    return columns | _membership_columns(assignment.memberships)


def added_columns(rows: PreparedRows, added: Mapping[str, Any]) -> pl.DataFrame:
    extra = pl.DataFrame([pl.Series(n, values, nan_to_null=True) for n, values in added.items()])
    if not rows.set_aside:
        return extra
    places = pl.Series(np.cumsum(rows.kept) - 1).set(pl.Series(~rows.kept), None)
    reasons = pl.Series("set_aside", dtype=pl.String).extend_constant(None, len(places))
    for reason, positions in rows.set_aside.items():
        reasons = reasons.scatter(positions, reason)
    return pl.DataFrame([*(column.gather(places) for column in extra), reasons])


def _profile(profile: Profile, findings: Findings) -> dict[str, Any]:
    typical = findings.in_source(np.array(profile.typical_rows))
    return asdict(profile) | {"typical_rows": typical.tolist()}


def _fitted_centres(findings: Findings) -> list[dict[str, float]] | None:
    """A centre-based method's own centres, taken back to original units."""
    rule, preparation = findings.clustering.rule, findings.prepared.preparation
    if not isinstance(rule, NearestCentre) or findings.geo:
        return None
    centres = preparation.to_original(findings.centres).tolist()
    return [dict(zip(preparation.feature_names, centre, strict=True)) for centre in centres]


def _membership_columns(memberships: Floats | None) -> dict[str, Any]:
    if memberships is None:
        return {}
    return {f"membership_{cluster}": _score(column) for cluster, column in enumerate(memberships.T)}


def _score(values: Floats | None) -> Any:
    """Seven digits are plenty to read, and halve the text to write."""
    return None if values is None else values.astype(np.float32)


def _distance(values: Floats) -> Floats:
    largest = np.nanmax(values, initial=0)
    return _score(values) if 1e-30 < largest < 1e30 else values
