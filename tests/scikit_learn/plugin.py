"""A pytest plugin that puts Covey's names in place of scikit-learn's, and records each outcome."""

import re
from contextlib import contextmanager
from functools import partial, wraps
from importlib import import_module
from typing import NamedTuple

import pytest

import covey

REFUSED, WORDING = "refused input", "wording of a message"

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
    kind: str | None  # REFUSED or WORDING, if the failure shows itself to be one of those
    error: str


class SwapInCovey:
    def __init__(self):
        self.outcomes = []
        self._called_covey, self._mismatches = False, []

    def pytest_sessionstart(self):
        pytest.raises = partial(self._expect, pytest.raises)
        pytest.warns = partial(self._expect, pytest.warns)
        for name, modules in MODULES.items():
            replacement = getattr(covey, name)
            if isinstance(replacement, type):
                replacement.fit = self._recording(replacement.fit)
            else:
                replacement = self._recording(replacement)
            for module in modules:
                setattr(import_module(module), name, replacement)

    def pytest_runtest_setup(self):
        self._called_covey, self._mismatches = False, []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if report.failed:
            error = call.excinfo.value
            kind = REFUSED if isinstance(error, covey.CoveyError) else None
            self._record(item, False, kind, f"{type(error).__name__}: {error}")
        elif report.passed and call.when == "call":
            kind = WORDING if self._mismatches else None
            self._record(item, not self._mismatches, kind, "; ".join(self._mismatches))
        return report

    def _record(self, item, passed, kind, error):
        summary = " ".join(error.split())
        self.outcomes.append(Outcome(item.name, passed, self._called_covey, kind, summary))

    def _expect(self, expect, category, *arguments, match=None):
        """`pytest.raises` or `pytest.warns`, but the test runs on if only the message differs.

        So a test is put down to wording only if everything else in it passes.
        """
        context = expect(category, *arguments)
        return context if match is None else self._noting_mismatch(context, category, match)

    @contextmanager
    def _noting_mismatch(self, context, category, pattern):
        with context as caught:
            yield caught
        is_error = isinstance(caught, pytest.ExceptionInfo)
        raised = [caught.value] if is_error else [each.message for each in caught]
        messages = [str(each) for each in raised if isinstance(each, category)]
        if not any(re.search(pattern, message) for message in messages):
            self._mismatches.append(f"expected {pattern!r:.80}, got {messages[0]!r:.120}")

    def _recording(self, function):
        @wraps(function)
        def record(*arguments, **options):
            self._called_covey = True
            return function(*arguments, **options)

        return record
