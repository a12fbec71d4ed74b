"""A pytest plugin that puts Covey's names in place of scikit-learn's, and records each outcome."""

from functools import wraps
from importlib import import_module
from typing import NamedTuple

import pytest

import covey

REFUSED, ACCEPTED = "refused input", "accepts what scikit-learn refuses"
PRIVATE, WORDING = "private name", "wording of a message"

# The private modules are where the functions `k_means` and `dbscan` look for their estimators.
MODULES = {
    "KMeans": ["sklearn.cluster", "sklearn.cluster._kmeans"],
    "DBSCAN": ["sklearn.cluster", "sklearn.cluster._dbscan"],
    "HDBSCAN": ["sklearn.cluster"],
    "AgglomerativeClustering": ["sklearn.cluster"],
    "GaussianMixture": ["sklearn.mixture"],
    "silhouette_score": ["sklearn.metrics", "sklearn.metrics.cluster"],
    "silhouette_samples": ["sklearn.metrics", "sklearn.metrics.cluster"],
}


class Outcome(NamedTuple):
    name: str
    passed: bool
    called_covey: bool  # many of the tests are of other classes, or of private functions
    kind: str | None  # of a failure, as far as the error shows it
    error: str


class SwapInCovey:
    def __init__(self):
        self.outcomes = []
        self._called_covey = False

    def pytest_sessionstart(self):
        for name, modules in MODULES.items():
            replacement = getattr(covey, name)
            if isinstance(replacement, type):
                replacement.fit = self._recording(replacement.fit)
            else:
                replacement = self._recording(replacement)
            for module in modules:
                setattr(import_module(module), name, replacement)

    def pytest_runtest_setup(self):
        self._called_covey = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if report.failed:
            error = call.excinfo.value
            summary = " ".join(f"{type(error).__name__}: {error}".split())[:240]
            outcome = Outcome(item.name, False, self._called_covey, kind_of(error), summary)
            self.outcomes.append(outcome)
        elif report.passed and call.when == "call":
            self.outcomes.append(Outcome(item.name, True, self._called_covey, None, ""))
        return report

    def _recording(self, function):
        @wraps(function)
        def record(*arguments, **options):
            self._called_covey = True
            return function(*arguments, **options)

        return record


def kind_of(error):
    if isinstance(error, covey.CoveyError):
        return REFUSED
    if isinstance(error, AttributeError) and "attribute '_" in str(error):
        return PRIVATE
    if "Regex pattern did not match" in str(error) or "matching the regex" in str(error):
        return WORDING
    return ACCEPTED if "DID NOT RAISE" in str(error) else None
