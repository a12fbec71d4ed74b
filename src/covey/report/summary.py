"""The findings in a few plain words, for the top of the report and for the terminal."""

from covey.analysis.result import Result
from covey.core.words import count, method_name, percent, short
from covey.report.silhouette import describe_score


def headline(findings: Result) -> str:
    """The verdict in one sentence."""
    rows, k = findings.rows_used, findings.clustering.k
    these = f"These {rows:,} rows"
    if k == 0:
        return f"No clusters were found in these {rows:,} rows."
    if k == 1 and not findings.noise_rows:
        return f"{these} form a single group."
    if findings.verdict.kind == "none":
        return f"{these} have no natural clusters, so they are cut into {count(k, 'segment')}."
    if findings.noise_rows:
        these = f"Of these {rows:,} rows, {percent(1 - findings.noise_rows / rows)}"
    kind = f"{findings.verdict.kind} cluster" if k > 1 else "cluster"
    return f"{these} fall into {count(k, kind)}."


def facts(findings: Result) -> dict[str, str]:
    """The few figures that a reader checks first."""
    prepared, rows, kept = findings.prepared, findings.rows, findings.rows_used
    figures = {
        "Rows used": f"{kept:,}" if kept == rows else f"{kept:,} of {rows:,}",
        "Columns used": f"{len(prepared.columns_used):,} of {prepared.table.frame.width:,}",
        "Method": method_name(findings.clustering.method),
    }
    if fit := findings.scores.silhouette:
        figures["Silhouette"] = describe_score(fit.score, fit.error)
    if findings.noise_rows:
        figures["Noise"] = count(findings.noise_rows, "row")
    if outliers := int(findings.scores.outlier.sum()):
        among = " of the sample" if len(findings.clustering.labels) < kept else ""
        figures["Outliers"] = count(outliers, "row") + among
    return figures


def columns_used(findings: Result, most: int) -> list[str]:
    return first([short(name, 120) for name in findings.prepared.columns_used], most)


def first(items: list[str], most: int) -> list[str]:
    """The first few items, and a count of the rest."""
    if len(items) <= most + 1:
        return items
    return [*items[:most], f"and {len(items) - most:,} more"]


def settings(findings: Result) -> str:
    """The method's parameters, on one line."""
    return ", ".join(
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in findings.clustering.parameters.items()
    )


def steadiness(stability: float) -> str:
    """A word for a mean Jaccard index, by the usual reading of R's clusterboot."""
    return "stable" if stability >= 0.75 else "fairly stable" if stability >= 0.6 else "unstable"
