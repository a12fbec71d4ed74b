"""Chooses the working set: the rows that an SVC is trained on."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.svm import SVC

from covey.core.arrays import Floats, Ints, Mask
from covey.core.errors import collect_warnings
from covey.core.threads import run_interruptibly
from covey.methods.kmeans import kmeans
from covey.methods.svm.margins import least_margins

_LEAST_ROWS_TO_REDUCE = 4000  # below this, a few more calls of SVC cost more than they save
_RARE_CLASS_ROWS = 30
_LEAST_FIRST_SAMPLE = 250
_GROWTH = 4  # from one sample to the next, and of the working set in one round
# How many of the rows nearest the margin to take. Each pair is a multiple of the number on or
# inside the margin, and a share of all the rows to add to that.
_TO_TRAIN_ON = (1.2, 1 / 100)  # in the next round
_SHORTLIST = (2.0, 1 / 8)  # to check between rounds on the whole table
_ROUNDS_THAT_DROP = 20  # after this many rounds no row is dropped, so the loop must end


class Problem(NamedTuple):
    """Rows to classify, and arguments for SVC that do not depend on which rows it sees."""

    values: Floats
    classes: Ints  # from 0
    weights: Floats | None
    settings: dict[str, Any]

    def train(self, rows: Ints) -> SVC:
        """`rows` are distinct and ascending."""
        values = self.values if len(rows) == len(self.values) else self.values.take(rows, axis=0)
        weights = None if self.weights is None else self.weights[rows]
        fit = partial(SVC(**self.settings).fit, values, self.classes[rows], weights)
        return fit() if len(rows) < _LEAST_ROWS_TO_REDUCE else run_interruptibly(fit)

    def margins(self, svc: SVC, rows: Ints) -> Floats:
        return least_margins(svc, self.values.take(rows, axis=0), self.classes[rows])


class FirstRows(NamedTuple):
    """How the first rows are chosen."""

    n_clusters: int
    is_inner: Callable[[Floats, Ints], Mask]  # from rows and their clusters
    at_random: bool  # as many rows as the rule would keep, for comparison
    rng: np.random.Generator

    def outer_rows(self, problem: Problem, rows: Ints) -> Ints:
        """Those of one class's `rows` that are not inner points, or all of a rare class."""
        if len(rows) <= _RARE_CLASS_ROWS:
            return rows
        values, k = problem.values[rows], min(self.n_clusters, len(rows))
        with collect_warnings():  # too few distinct rows do no harm here
            labels = kmeans(values, k, local_search=False, max_iter=20, seed=self.rng).labels
        outer = rows[~self.is_inner(values, labels)]
        if self.at_random or len(outer) == 0:
            return self.rng.choice(rows, len(outer) or _RARE_CLASS_ROWS, replace=False)
        return outer


class Trained(NamedTuple):
    svc: SVC
    rows: Ints  # ascending
    n_rounds: int


def train_once(problem: Problem, first: FirstRows) -> Trained:
    """One fit without the inner points. It is inexact if any of them is a support vector."""
    members = (np.flatnonzero(problem.classes == c) for c in range(problem.classes.max() + 1))
    rows = np.sort(np.concatenate([first.outer_rows(problem, each) for each in members]))
    return Trained(problem.train(rows), rows, 1)


def train_exactly(problem: Problem, first: FirstRows) -> Trained:
    """Train until no left-out row violates the margin, which gives the SVM of all the rows.

    Rounds on the whole table are costly, so the first ones look only at samples that grow towards
    it. They also show when so many rows will be support vectors that one plain fit is quicker.
    """
    n = len(problem.values)
    if n < _LEAST_ROWS_TO_REDUCE or not _is_convex(problem.settings):
        return _train_on_all(problem, 0)
    order = first.rng.permutation(n)
    sizes = [n]
    while sizes[-1] // _GROWTH >= _LEAST_FIRST_SAMPLE:
        sizes.append(sizes[-1] // _GROWTH)
    rounds = _Rounds(problem, _first_rows(problem, first, order, sizes[-1]))
    for size in reversed(sizes[1:-1]):
        all_joined = False
        while not all_joined:
            all_joined = rounds.add_violators(order[:size])
            if not _rounds_will_pay(rounds.svc, size, n):
                return _train_on_all(problem, rounds.count)
    rounds.finish(order)
    return Trained(rounds.svc, rounds.rows, rounds.count)


def _is_convex(settings: dict[str, Any]) -> bool:
    """If the problem is not convex, SVC's answer depends on which rows it is given."""
    kernel = settings["kernel"]
    return kernel != "sigmoid" and (kernel != "poly" or settings["coef0"] >= 0)


def _rounds_will_pay(svc: SVC, sample_size: int, n: int) -> bool:
    """Whether rounds on all `n` rows will beat one plain fit, going by the fit to a sample."""
    support = len(svc.support_)
    # Support vectors seldom grow more slowly than this power of the rows.
    least_share = support * (n / sample_size) ** 0.4 / n
    # With a large C on noisy rows the problem is ill-conditioned, and takes many rounds.
    is_slow = svc.kernel != "linear" and svc.n_iter_.max() > 10 * support
    return least_share < (0.015 if is_slow else 0.1)


def _train_on_all(problem: Problem, rounds_so_far: int) -> Trained:
    rows = np.arange(len(problem.values))
    return Trained(problem.train(rows), rows, rounds_so_far + 1)


def _first_rows(problem: Problem, first: FirstRows, order: Ints, size: int) -> Ints:
    """The outer rows of a sample of about `size`, which leaves out no class."""
    shuffled, chosen = problem.classes[order], []
    for each in range(shuffled.max() + 1):
        members = order[shuffled == each]
        share = max(len(members) * size // len(order), _RARE_CLASS_ROWS)
        chosen.append(first.outer_rows(problem, members[:share]))
    return np.sort(np.concatenate(chosen))


class _Rounds:
    """The rows in training and their SVC, as violators join and needless rows leave."""

    def __init__(self, problem: Problem, rows: Ints) -> None:
        self._problem, self.count = problem, 0
        self._has_trained = np.zeros(len(problem.values), bool)
        self._train(rows)

    def add_violators(self, sample: Ints) -> bool:
        """One round on a shuffled sample. Returns whether all its violators were added."""
        margins = self._problem.margins(self.svc, sample)
        return not self._has_violators(sample, margins) or self._retrain(sample, margins)

    def finish(self, all_rows: Ints) -> None:
        """Rounds until none of the shuffled rows violates the margin."""
        while self._has_violators(all_rows, margins := self._problem.margins(self.svc, all_rows)):
            # The next violators nearly all came close this time, or have been trained on before.
            listed = self._has_trained.copy()
            listed[self._closest(all_rows, margins, _SHORTLIST)] = True
            closest = all_rows[listed[all_rows]]
            self._retrain(all_rows, margins)
            while self._has_violators(closest, margins := self._problem.margins(self.svc, closest)):
                self._retrain(closest, margins)

    def _has_violators(self, rows: Ints, margins: Floats) -> bool:
        """Whether a left-out row violates the margin by more than SVC's own `tol`."""
        return not np.isin(rows[margins < 1 - self.svc.tol], self.rows).all()

    def _retrain(self, rows: Ints, margins: Floats) -> bool:
        """Train on the support vectors and the violators. Returns False if some had to wait."""
        staying = self.rows[self.svc.support_] if self.count < _ROUNDS_THAT_DROP else self.rows
        inside = rows[margins < 1 - self.svc.tol]
        violators = inside[~np.isin(inside, staying)]
        # A poor fit has violators everywhere, and a few of them correct it.
        room = _GROWTH * len(self.svc.support_) + 100
        if len(violators) > room:
            self._train(np.union1d(staying, violators[:room]))
            return False
        self._train(np.union1d(staying, self._closest(rows, margins, _TO_TRAIN_ON)))
        return True

    def _closest(self, rows: Ints, margins: Floats, amount: tuple[float, float]) -> Ints:
        """The rows with the least margins, ranked by class so that none crowds out the rest."""
        times, share = amount
        classes, count = self._problem.classes[rows], len(self.svc.classes_)
        chosen = np.ones(len(rows), bool)
        for each in range(count):
            members = np.flatnonzero(classes == each)
            own = margins[members]
            on_or_inside = np.count_nonzero(own < 1 + self.svc.tol)
            wanted = int(times * on_or_inside + share * len(rows) / count) + 10
            if wanted < len(members):
                chosen[members[own.argpartition(wanted)[wanted:]]] = False
        return rows[chosen]

    def _train(self, rows: Ints) -> None:
        self.rows, self.svc = rows, self._problem.train(rows)
        self._has_trained[rows] = True
        self.count += 1
