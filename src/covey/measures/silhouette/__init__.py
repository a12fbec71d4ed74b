"""The silhouette: how much nearer each row is to its own cluster than to the next one."""

from covey.measures.silhouette.reference import ReferenceSample
from covey.measures.silhouette.score import (
    Silhouette,
    measure_silhouette,
    reference_sample,
    silhouette_samples,
    silhouette_score,
)

__all__ = [
    "ReferenceSample",
    "Silhouette",
    "measure_silhouette",
    "reference_sample",
    "silhouette_samples",
    "silhouette_score",
]
