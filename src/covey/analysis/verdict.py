"""Whether clusters are real: distinct, with soft borders, or only slices of a table without any."""

import numpy as np

from covey.analysis.fit import Verdict
from covey.analysis.structure.evidence import Evidence, is_one_cluster_and_outliers
from covey.analysis.structure.sample import draw_sample
from covey.analysis.structure.valleys import Valley, valleys
from covey.core.arrays import NOISE, Floats, Ints
from covey.geometry.neighbours import label_by_nearest
from covey.prepare.feature_info import FeatureInfo

_SHALLOWEST_FLOOR = 0.75  # of the lower peak's density


def judge(
    points: Floats, labels: Ints, seed: int = 0, features: FeatureInfo | None = None
) -> Verdict:
    """The verdict on any method's clusters of the prepared rows."""
    return judge_all(Evidence(draw_sample(points, features, seed), seed), [labels])[0]


def judge_all(evidence: Evidence, partitions: list[Ints]) -> list[Verdict]:
    """A verdict on each partition of all the rows. Either all of them are `none`, or none is."""
    sample = evidence.sample
    sampled = [_without_noise(sample.smoothed, labels[sample.positions]) for labels in partitions]
    if evidence.has_clusters(sampled):
        return [_on_clustered_table(evidence, labels) for labels in sampled]
    return [_on_continuum(labels) for labels in sampled]


def _on_continuum(labels: Ints) -> Verdict:
    explanation = "The rows form one continuous cloud, and bunch no more than chance explains."
    if labels.max() > 0:
        explanation += " The segments are slices of a continuum."
    return Verdict("none", explanation)


def _on_clustered_table(evidence: Evidence, labels: Ints) -> Verdict:
    k = int(labels.max()) + 1
    if k == 1:
        return Verdict("overlapping", "The rows form groups, which one segment cannot tell apart.")
    apart = np.count_nonzero(evidence.stand_apart(labels))
    if apart == k and not is_one_cluster_and_outliers(labels):
        return Verdict("distinct", "Few or no rows lie between one segment and the next.")
    if 0 < apart < k:
        found = f"Empty space surrounds {apart} of the {k} segments. The others touch a neighbour."
    elif all(map(_thins_out, valleys(evidence.sample.smoothed, labels))):
        found = "The rows thin out between the segments, but some lie in between."
    else:
        found = "The rows bunch more than chance explains, but do not thin out at every border."
    return Verdict("overlapping", found)


def _thins_out(valley: Valley) -> bool:
    """The lowest of many windows is often a standard error down by chance, so depth counts too."""
    return valley.evidence > 1 and valley.floor < _SHALLOWEST_FLOOR


def _without_noise(points: Floats, labels: Ints) -> Ints:
    """Noise joins its nearest cluster, or leaving out a valley's rows would make it look empty."""
    clustered = labels != NOISE
    if clustered.any() and not clustered.all():
        labels = label_by_nearest(points, points[clustered], labels[clustered])
    return np.unique(labels, return_inverse=True)[1]
