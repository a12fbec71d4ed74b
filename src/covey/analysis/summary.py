"""The contents of summary.json."""

from dataclasses import asdict
from typing import Any

import numpy as np

from covey import __version__
from covey.analysis.result import Profile, Result
from covey.model.rules import NearestCentre


def summary(findings: Result) -> dict[str, Any]:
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


def _profile(profile: Profile, findings: Result) -> dict[str, Any]:
    typical = findings.in_source(np.array(profile.typical_rows))
    return asdict(profile) | {"typical_rows": typical.tolist()}


def _fitted_centres(findings: Result) -> list[dict[str, float]] | None:
    """A centre-based method's own centres, taken back to original units."""
    rule, preparation = findings.clustering.rule, findings.prepared.preparation
    if not isinstance(rule, NearestCentre) or findings.geo:
        return None
    centres = preparation.to_original(findings.scores.centres).tolist()
    return [dict(zip(preparation.feature_names, centre, strict=True)) for centre in centres]
