"""report.html, and the same page in a notebook."""

from dataclasses import dataclass, replace

import numpy as np

from covey import __version__
from covey.analysis.result import Result
from covey.prepare.decisions import Decision
from covey.report import charts, html
from covey.report.style import MOST_CLUSTERS, Spec
from covey.report.summary import columns_used, facts, headline, settings, steadiness


@dataclass(frozen=True)
class _Figure:
    """A chart whose words are set by the page, so that they wrap on a narrow one."""

    title: str
    caption: str
    spec: Spec
    least_width: int


def report_html(findings: Result) -> str:
    profiles = findings.profiles[:MOST_CLUSTERS]
    return html.render(
        "report.html",
        findings=findings,
        headline=headline(findings),
        facts=facts(findings),
        settings=settings(findings),
        columns=columns_used(findings, 100),
        decisions=_by_treatment(findings.prepared.decisions),
        profiles=profiles,
        steadiness=steadiness,
        row_names=lambda rows: charts.row_names(findings, np.array(rows)),
        heatmap=_figure(charts.profiles_chart(findings)),
        scatter=_figure(charts.scatter_chart(findings)),
        memberships=_figure(charts.memberships_chart(findings)),
        dendrogram=_figure(charts.dendrogram_chart(findings)),
        k_distance=_figure(charts.k_distance_chart(findings)),
        elbows=[_figure(spec) for spec in charts.elbow_charts(findings)],
        silhouette=_figure(charts.silhouette_chart(findings)),
        version=__version__,
    )


def notebook_html(findings: Result) -> str:
    return html.framed(report_html(findings), f"Clusters in {findings.source}")


def _by_treatment(decisions: list[Decision]) -> dict[Decision, list[str]]:
    """Every subject, under what was done to it."""
    subjects: dict[Decision, list[str]] = {}
    for decision in decisions:
        subjects.setdefault(replace(decision, subject=""), []).append(decision.subject)
    return subjects


def _figure(spec: Spec | None) -> _Figure | None:
    if spec is None:
        return None
    title = spec.pop("title")
    fluid = {
        **spec,
        "width": "container",
        "autosize": {"type": "fit-x", "contains": "padding"},
        "config": {**spec["config"], "legend": {"disable": True}},
    }
    least_width = spec.get("usermeta", {}).get("leastWidth", 0)
    return _Figure(title["text"], " ".join(title["subtitle"]), fluid, least_width)
