"""Refits an earlier model on new rows, keeping its k and its clusters' numbers."""

from dataclasses import replace

import numpy as np

from covey.analysis.fit import Fit
from covey.analysis.job import Job
from covey.analysis.options import Options, flag, is_path
from covey.analysis.registry import METHODS
from covey.analysis.result import Movement
from covey.core.arrays import NOISE, Floats, Ints
from covey.core.errors import CoveyError
from covey.core.words import amount, count, short
from covey.files.table import Table
from covey.model.drift import is_plain_number
from covey.model.file import load
from covey.model.model import Model
from covey.model.space import cluster_means
from covey.prepare.feature_info import FeatureInfo
from covey.prepare.options import find_columns


def load_earlier(options: Options) -> Model:
    model = load(options.like) if is_path(options.like) else options.like
    model = getattr(model, "model", model)  # an Analysis stands for its model
    if not isinstance(model, Model):
        raise CoveyError(f"--like takes a model.covey or a Model, not {model!r:.60}.")
    if model.method not in METHODS or not model.k:
        raise CoveyError("--like needs a model that has clusters, found by a known method.")
    return model


def options_like(model: Model, options: Options, table: Table) -> Options:
    """The options that repeat the model's method. One that contradicts the model is refused."""
    preparation, given = model.preparation, options.given()
    agrees = {
        "method": options.method == model.method,
        "k": options.k == [model.k],
        "columns": {*find_columns(table, options.columns or ())} == {*preparation.columns},
        "geo": preparation.geo,
        "text": [options.text] == preparation.columns,
        "scale": options.scale == preparation.scale,
        "metric": options.metric == preparation.compared_by,
        "by": str(options.by).lower() == (model.rollup.key.lower() if model.rollup else "none"),
        **dict.fromkeys(("weights", "text_model", "init", "height"), False),
    }
    for option in given:
        if not agrees.get(option, True):
            raise CoveyError(
                f"--like keeps the model's columns, method ({model.method}) and k ({model.k}), so "
                f"it cannot take this {flag(option)}. Leave one of the two out."
            )
    own = METHODS[model.method].options
    saved = {name: value for name, value in model.parameters.items() if name in own}
    saved |= {"k": [model.k] if "k" in own else None, "height": None}
    fixed = {"method": model.method, **dict.fromkeys(agrees.keys() - {"method", "k", "scale"})}
    # What was kept out of the first report stays out, unless it is now asked for.
    asked = find_columns(table, options.describe or ())
    excluded = [name for name in preparation.excluded if table.has(name)]
    excluded = [name for name in excluded if table.find(name) not in asked]
    saved["exclude"] = [*(options.exclude or ()), *excluded]
    if options.row_weight is None and (column := preparation.row_weight) and table.has(column):
        saved["row_weight"] = column
    return replace(options, **{**saved, **options.given("method"), **fixed})


def refit(job: Job, model: Model) -> Fit:
    """From the model's own clusters if its method can start there, and otherwise afresh."""
    entry = job.options.entry
    fit = entry.refit(job, model.rule) or entry.fit(job)
    reason = "The columns, the method and k are those of the model given to --like."
    return replace(fit, reasons=(reason, *fit.reasons))


def earlier_order(job: Job, fit: Fit, model: Model) -> Ints:
    """For each of the model's clusters, the new one that shares most rows with it."""
    from scipy.optimize import linear_sum_assignment

    if len(found := np.flatnonzero(fit.sizes)) != model.k:
        raise CoveyError(
            f"--like keeps the model's {count(model.k, 'cluster')}, but these rows give "
            f"{len(found)}. Use covey assign, or analyse them without --like."
        )
    shared = np.zeros((model.k + 1, len(fit.sizes) + 1))
    np.add.at(shared, (model.rule.assign(job.points), fit.labels), 1)  # noise goes last
    centres = cluster_means(job.points, fit.labels)[found]
    distances = np.square(model.extent.centres[:, None] - centres).sum(axis=2)
    tie_breaker = distances / (2 * distances.sum() or 1)
    return found[linear_sum_assignment(shared[:-1, found] - tie_breaker, maximize=True)[1]]


def movements(job: Job, fit: Fit, centres: Floats, model: Model) -> tuple[Movement, ...]:
    """How far each cluster is from where the model had it."""
    steps = centres - model.extent.centres
    distances = job.space.centre_distance_to_user(np.linalg.norm(steps, axis=1))
    same = model.rule.assign(job.points) == fit.labels
    agreements = np.bincount(fit.labels - NOISE, same)[1:] / np.bincount(fit.labels - NOISE)[1:]
    changes = _largest_changes(model, centres, steps)
    return tuple(map(Movement, distances.tolist(), agreements.tolist(), changes))


def _largest_changes(model: Model, centres: Floats, steps: Floats) -> list[str | None]:
    """For each cluster, a phrase on the number that moved most."""
    features = FeatureInfo.of(model.preparation)
    if model.preparation.metric != "euclidean" or not is_plain_number(features).any():
        return [None] * model.k
    then, now = map(model.preparation.to_original, (model.extent.centres, centres))
    moved = np.where(is_plain_number(features), np.abs(steps), -1)
    return [
        f"{short(features.names[features.columns[f]])} {amount(then[c, f])} to {amount(now[c, f])}"
        if amount(then[c, f]) != amount(now[c, f])
        else None
        for c, f in enumerate(moved.argmax(axis=1).tolist())
    ]
