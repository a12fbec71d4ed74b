"""Runs scikit-learn's own clustering tests, from its installed package, against Covey.

    python -m tests.scikit_learn [SUITE ...] [-k EXPRESSION]

It fails unless 80% of the tests pass and Covey refuses the input of at most 12. The rest may fail
only on the wording of a message, or for a reason that expected.toml lists: a private name, or
behaviour that Covey's documentation has promised. A listed test that passes is an error too.
"""

import argparse
import sys
import tomllib
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import sklearn

from tests.scikit_learn.plugin import REFUSED, SwapInCovey

LEAST_PASSING, MOST_REFUSALS = 0.8, 12
PRIVATE, UNEXPLAINED = "private name", "UNEXPLAINED"
SUITES = {
    "k_means": "cluster/tests/test_k_means.py",
    "dbscan": "cluster/tests/test_dbscan.py",
    "hdbscan": "cluster/tests/test_hdbscan.py",
    "hierarchical": "cluster/tests/test_hierarchical.py",
    "mixture": "mixture/tests/test_gaussian_mixture.py",
    "silhouette": "metrics/cluster/tests/test_unsupervised.py",
}
FOLDER = Path(__file__).parent
EXPECTED = tomllib.loads((FOLDER / "expected.toml").read_text())
GUIDE = " ".join((FOLDER.parents[1] / "docs" / "migrating.md").read_text().split())


def listed_kind(name):
    """The table of expected.toml that lists a test. The guide must agree on a public difference."""
    for kind, reasons in EXPECTED.items():
        for reason, patterns in reasons.items():
            is_documented = kind == PRIVATE or reason in GUIDE
            if is_documented and any(fnmatchcase(name, pattern) for pattern in patterns):
                return kind
    return None


def explain(outcome):
    """The kind of a failure, or None for a test that passes and should."""
    listed = listed_kind(outcome.name)
    if outcome.passed:
        return listed and UNEXPLAINED
    if (listed == REFUSED) != (outcome.kind == REFUSED):
        return UNEXPLAINED
    return listed or outcome.kind or UNEXPLAINED


def run(suites, expression):
    package, plugin = Path(sklearn.__file__).parent, SwapInCovey()
    files = [str(package / SUITES[suite]) for suite in suites]
    # expected.toml has no settings for pytest, so this keeps the project's own out of the run.
    options = ["-c", str(FOLDER / "expected.toml"), f"--confcutdir={package}", "-k", expression]
    quiet = ["-q", "--tb=no", "-rN", "--disable-warnings", "-p", "no:cacheprovider"]
    status = pytest.main([*files, *options, *quiet], plugins=[plugin])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(f"pytest could not run scikit-learn's tests: {status!r}")
    return plugin.outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", metavar="|".join(SUITES))
    parser.add_argument("-k", default="", help="only the tests that match, as in pytest")
    parser.add_argument("-v", action="store_true", help="list the explained failures too")
    arguments = parser.parse_args()
    outcomes = run(arguments.suites or SUITES, arguments.k)
    failures = [(kind, each) for each in outcomes if (kind := explain(each))]
    for kind, outcome in failures:
        if arguments.v or kind == UNEXPLAINED:
            print(f"{kind}: {outcome.name}: {outcome.error[:400] or 'listed, but passes'}")

    kinds, passed = Counter(kind for kind, _ in failures), sum(each.passed for each in outcomes)
    refusals = sum(outcome.kind == REFUSED for _, outcome in failures)
    relevant = [each.passed for each in outcomes if each.called_covey]
    print(f"\n{passed} of {len(outcomes)} pass ({passed / len(outcomes):.1%}).")
    print(f"Of the {len(relevant)} that call Covey, {sum(relevant)} pass.")
    for kind, count in kinds.most_common():
        print(f"{count:5} {kind}")
    if kinds[UNEXPLAINED] or refusals > MOST_REFUSALS or passed < LEAST_PASSING * len(outcomes):
        sys.exit(
            f"FAILED: {LEAST_PASSING:.0%} must pass, with at most {MOST_REFUSALS} refusals (there "
            f"are {refusals}) and no unexplained failure."
        )


main()
