"""What the report and the terminal summary say."""

import html
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import vl_convert

import covey
from covey.analysis.fit import RunnerUp
from covey.report import html as pages
from covey.report.charts import scatter_chart
from covey.report.page import report_html
from covey.report.summary import headline
from covey.report.terminal import summary_text


def words_of(findings):
    page = re.sub(r"<(script|style).*?</\1>", "", report_html(findings), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def test_the_report_says_everything_in_order(analysed):
    findings = replace(
        analysed("kmeans").findings,
        warnings=("Mind\u202e<this>\udcff.",),
        runners_up=(RunnerUp("mixture", 2, "It was less stable."),),
    )
    decision, profile = findings.prepared.decisions[0], findings.profiles[0]
    parts = [
        "These 61 rows fall into 3 distinct clusters.",
        "Mind <this> .",
        profile.name,
        f"{profile.stability:.2f}",
        "What sets each cluster apart",
        "Where the rows lie",
        "It takes 3 clusters to explain 90%.",
        findings.reasons[0],
        "Gaussian mixture, 2 clusters It was less stable.",
        decision.reason,
        decision.override,
        findings.repeat_command,
        findings.assign_command,
        "contains rows of the data",
    ]
    assert re.search(".*".join(map(re.escape, parts)), words_of(findings))


def test_markup_in_a_rule_stays_text(analysed):
    findings = analysed("kmeans").findings
    rule = replace(findings.profiles[0].rule, text="<i>a</i> > 1 and <u> ≤ 2")
    profiles = (replace(findings.profiles[0], rule=rule), *findings.profiles[1:])
    assert rule.text in words_of(replace(findings, profiles=profiles))


def test_an_estimated_silhouette_is_called_one(analysed):
    findings = analysed("kmeans").findings
    assert "estimate" not in words_of(findings) + summary_text(findings)
    sampled = replace(findings.scores.silhouette, score=0.5, error=0.012)
    findings = replace(findings, scores=replace(findings.scores, silhouette=sampled))
    assert "0.50 ± 0.012 (estimate)" in words_of(findings)
    assert "0.50 ± 0.012 (estimate)" in " ".join(summary_text(findings).split())


def test_the_headline_is_honest_about_noise_and_slices(analysed):
    assert headline(analysed("dbscan").findings).startswith("Of these 61 rows, 98% fall into 3")
    findings = analysed("kmeans").findings
    sliced = replace(
        findings,
        clustering=replace(findings.clustering, verdict=replace(findings.verdict, kind="none")),
    )
    assert "no natural clusters" in headline(sliced)


def test_many_columns_left_out_do_not_crowd_the_rest_out_of_the_summary():
    rng = np.random.default_rng(0)
    texts = {f"answer {number}": rng.choice([*"abcde"], 60) for number in range(30)}
    depth = np.append(rng.random(59), -999)
    result = covey.analyze(
        {**texts, "depth": depth, "heat": rng.random(60)}, ["depth", "heat"], method="kmeans", k=2
    )
    text = " ".join(summary_text(result.findings).split())
    assert "and 10 more: used only to describe the segments, because each is text" in text
    assert "depth: -999 read as a missing value" in text
    assert "-999" not in str(scatter_chart(result.findings))  # or it would stretch an axis


def test_the_summary_lists_the_clusters_and_cannot_steer_the_terminal(analysed):
    text = summary_text(replace(analysed("kmeans").findings, warnings=("a\x1b[2Jb\u202ec\x9b",)))
    assert re.findall(r"^ +(\d) +(\d+) +(\d+)%", text, re.MULTILINE) == [
        ("0", "31", "51"),
        ("1", "20", "33"),
        ("2", "10", "16"),
    ]
    assert "a [2Jb c" in text
    assert text.replace("\n", "").isprintable()


def test_hundreds_of_clusters_make_a_report_and_a_summary_of_bounded_size():
    sites = np.random.default_rng(0).uniform(0, 1000, (300, 2))
    rows = np.repeat(sites, 4, axis=0) + np.random.default_rng(1).normal(0, 0.01, (1200, 2))
    result = covey.analyze(rows, method="dbscan", eps=0.1, min_samples=3, scale="none")
    assert report_html(result.findings).count("<article") == 60
    assert "largest 60 of 300 clusters" in words_of(result.findings)
    assert "and 285 more" in summary_text(result.findings)


def test_the_report_is_written_without_altair():
    code = "import sys, covey.report.page, covey.report.terminal; print('altair' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize(("writable", "bundles"), [(True, 1), (False, 2)])
def test_the_script_is_bundled_once_where_it_can_be_kept(monkeypatch, tmp_path, writable, bundles):
    calls = []
    (tmp_path / "file").touch()
    monkeypatch.setenv("COVEY_CACHE_DIR", str(tmp_path / ("cache" if writable else "file")))
    monkeypatch.setattr(vl_convert, "javascript_bundle", lambda: calls.append(1) or "½")
    assert [pages._vega.__wrapped__() for _ in range(2)] == ["½", "½"]
    assert len(calls) == bundles


@pytest.mark.filterwarnings("ignore::covey.CoveyWarning")
@pytest.mark.parametrize(
    ("table", "options"),
    [
        ({"a": [1.5, 2.5]}, {"method": "hierarchical", "k": 2}),
        ({"a": [1.5, 2.5, 9.1, 9.4, 2.2]}, {"method": "kmeans", "k": 1}),
        ({"a": [1.5, None, 9.1, 9.4, 2.2], "b": [3.1, 3.3, 8.2, None, 1.9]}, {"k": 2}),
        ({"a": [True, False] * 6}, {"columns": ["a"], "method": "fuzzy", "k": 2}),
        ({"a": list("xyz") * 4, "b": [1.5, 7.1] * 6}, {"columns": ["a", "b"], "method": "hdbscan"}),
        ({"a": [1e-140, 2e-140, 9e-140, 8e-140], "b": [1e140, 3e140, 8e140, 9e140]}, {"k": 2}),
    ],
)
def test_each_chart_of_an_odd_little_table_draws(table, options):
    page = report_html(covey.analyze(pl.DataFrame(table), **options).findings)
    specs = re.findall('"application/json">(.*?)</script>', page)
    assert specs
    for spec in specs:
        assert "NaN" not in vl_convert.vegalite_to_svg(spec)
