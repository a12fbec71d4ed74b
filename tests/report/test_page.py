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
from covey.analysis.fitters import centres
from covey.analysis.result import Movement
from covey.prepare.decisions import Decision
from covey.report import html as pages
from covey.report.page import report_html
from covey.report.terminal import summary_text
from covey.report.wording import headline
from tests.segments import SEGMENTS, customers, places

pytestmark = pytest.mark.filterwarnings("ignore::covey.CoveyWarning")


def words_of(findings):
    page = re.sub(r"<(script|style).*?</\1>", "", report_html(findings), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def test_the_report_says_everything_in_order(analysed):
    findings = analysed("kmeans").findings
    fit = replace(findings.clustering, runners_up=(RunnerUp("mixture", 2, "It was less stable."),))
    findings = replace(
        findings,
        clustering=fit,
        levels=(replace(findings.level, fit=fit),),
        warnings=("Mind\u202e<this>\udcff.",),
    )
    decision, profile = findings.data.decisions[0], findings.profiles[0]
    parts = [
        "3 stable segments among 61 rows",
        "They are well separated.",
        "Mind <this> .",
        profile.name,
        f"{profile.stability:.2f}",
        "What drives the split",
        "Every column by segment",
        "Where the rows lie",
        "It takes 3 segments to explain 90%.",
        findings.reasons[0],
        "Gaussian mixture, 2 segments It was less stable.",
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
    sampled = findings.scores.silhouette._replace(score=0.5, error=0.012)
    findings = replace(findings, scores=replace(findings.scores, silhouette=sampled))
    assert "0.50 ± 0.01 (estimate)" in words_of(findings)
    assert "0.50 ± 0.01 (estimate)" in " ".join(summary_text(findings).split())


def with_level(findings, stabilities, kind="distinct"):
    fit = replace(findings.clustering, verdict=replace(findings.verdict, kind=kind))
    pairs = zip(findings.profiles, stabilities, strict=True)
    profiles = tuple(replace(profile, stability=stability) for profile, stability in pairs)
    level = replace(findings.level, fit=fit, stability=findings.level.shares @ stabilities)
    return replace(findings, clustering=fit, profiles=profiles, levels=(level,))


@pytest.mark.parametrize(
    ("stabilities", "expected"),
    [
        ([0.9, 0.8, 0.7], "3 stable segments among 61 rows"),
        ([0.7, 0.7, 0.7], "3 fairly stable segments among 61 rows"),
        ([0.9, 0.9, 0.4], "3 segments among 61 rows, 1 of them unstable"),
        ([0.5, 0.5, 0.9], "3 unstable segments among 61 rows"),
    ],
)
def test_the_headline_says_how_stable_the_segments_are(analysed, stabilities, expected):
    assert headline(with_level(analysed("kmeans").findings, stabilities)) == expected


def test_the_opening_is_honest_about_noise_soft_borders_and_one_segment(analysed, shops):
    assert "in no segment, is 2% of the rows" in words_of(analysed("dbscan").findings)
    findings = analysed("kmeans").findings
    assert "no natural groups" in summary_text(with_level(findings, [1, 1, 1], "none"))
    soft = summary_text(with_level(findings, [1, 1, 1], "overlapping"))
    assert "borders are soft" in soft
    assert "overlap" not in soft
    assert (
        headline(covey.analyze(shops, method="kmeans", k=1).findings)
        == "All 61 rows are in one segment"
    )


def test_fifteen_notes_of_one_kind_are_one_line_and_the_summary_fits_a_screen(analysed):
    findings = analysed("kmeans").findings
    warnings = [f"'q{n}' has {n} cell{'s' * (n > 1)} of text, such as 'x'." for n in range(1, 16)]
    warnings += [f"Something {word * 30} is wrong." for word in "abcdefghij"]
    decisions = [Decision(f"q{n}", f"{n} values filled", "of a rule", "") for n in range(15)]
    data = replace(findings.data, decisions=decisions)
    findings = replace(findings, warnings=tuple(warnings), data=data)
    lines = summary_text(findings).splitlines()
    assert len(lines) <= 27
    assert max(map(len, lines)) <= 80
    assert "Warning: 'q1' has 1 cell of text, such as 'x'. (And 14 more like it.)" in lines
    assert re.fullmatch(r"The report has \d+ more notes, .*", lines[-1])
    page = report_html(findings)
    assert page.count("<summary>And 14 more like it</summary>") == 2
    assert page.count('<td class="override">') == 1


def test_other_levels_are_named_and_shown_side_by_side():
    result = covey.analyze(customers(), method="kmeans", k=[2, 3])
    coarse, fine = result.summary()["levels"]
    assert (coarse["k"], coarse["chosen"], fine["chosen"], fine["sizes"]) == (
        2,
        False,
        True,
        [90, 60, 30],
    )
    assert re.search(r"Other levels: -k 2 \(", str(result))
    table = np.zeros((3, 4))
    np.add.at(table, (result.levels[0].labels, result.labels), 1 / 180)
    assert result.findings.levels[1].flows == pytest.approx(table)
    words = words_of(result.findings)
    assert "2 segments (-k 2)" in words
    assert all(name in words for name in coarse["names"])
    assert f"17%; 100% from {result.levels[0].labels[-1]}" in words


def test_customers_amounts_and_movements_are_called_what_they_are():
    findings = covey.analyze(customers(), method="kmeans", k=3).findings
    movements = (Movement(0.254, 0.9, "spending 410 to 500"),) * 3
    findings = replace(
        findings, data=replace(findings.data, row_noun="customer"), movements=movements
    )
    words = words_of(findings)
    assert "3 stable segments among 180 customers" in words
    assert "90 customers 50% of customers, 56% of spending" in words
    assert (
        "Moved 0.25 (spending 410 to 500); the earlier model also puts 90% of its customers"
        in words
    )
    assert re.search(r"Moved +Name\n0 +90 +50% +56% +1.00 +0.25 ", summary_text(findings))


def test_hot_spots_within_a_given_radius_get_no_advice_about_noise():
    result = covey.analyze(places(), geo=["lat", "lon"], eps=4, min_samples=4)
    assert result.summary()["noise"] > 90
    assert not result.warnings


def test_a_wide_table_has_a_summary_and_a_page_of_bounded_size():
    rows = np.random.default_rng(0).normal(size=(30, 1500))
    rows[:10, -5:] += 50
    result = covey.analyze(rows, method="kmeans", k=2, scale="none")
    centre = result.summary()["profiles"][0]["centre"]
    assert (len(centre), len(result.profiles[0].centre), "x1500" in centre) == (1000, 1500, True)
    assert "Of 1,500 columns, these 300 differ most." in words_of(result.findings)


def test_the_summary_lists_the_clusters_and_cannot_steer_the_terminal(analysed):
    text = summary_text(replace(analysed("kmeans").findings, warnings=("a\x1b[2Jb\u202ec\x9b",)))
    assert re.findall(r"^(\d) +(\d+) +(\d+)%", text, re.MULTILINE) == [
        ("0", "31", "51"),
        ("1", "20", "33"),
        ("2", "10", "16"),
    ]
    assert "a [2Jb c" in text
    assert text.replace("\n", "").isprintable()


def test_the_summary_lists_fewer_columns_rather_than_cut_their_names():
    unused = [f"share of Category: Office Supplies, shelf {letter}" for letter in "ABCDE"]
    table = customers().select("spending", "Income (k$)", *(pl.lit(1).alias(n) for n in unused))
    said = " ".join(str(covey.analyze(table, method="kmeans", k=3)).split())
    assert f"Not used: {unused[0]}, {unused[1]}, and 3 more" in said


def test_hundreds_of_clusters_make_a_report_and_a_summary_of_bounded_size():
    sites = np.random.default_rng(0).uniform(0, 1000, (300, 2))
    rows = np.repeat(sites, 4, axis=0) + np.random.default_rng(1).normal(0, 0.01, (1200, 2))
    result = covey.analyze(rows, method="dbscan", eps=0.1, min_samples=3, scale="none")
    assert report_html(result.findings).count("<article") == 300
    assert "first 60 of 300 segments" in words_of(result.findings)
    assert "and 290 more segments" in summary_text(result.findings)


def test_the_report_is_written_without_altair():
    code = "import sys, covey.report.page, covey.report.terminal; print('altair' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize(("writable", "bundles"), [(True, 1), (False, 2)])
def test_the_script_is_bundled_once_where_it_can_be_kept(monkeypatch, tmp_path, writable, bundles):
    calls = []
    (tmp_path / "file").touch()
    monkeypatch.setenv("COVEY_CACHE_DIR", str(tmp_path / ("cache" if writable else "file")))
    monkeypatch.setattr(vl_convert, "javascript_bundle", lambda: calls.append(1) or "½")
    assert [pages.chart_script.__wrapped__() for _ in range(2)] == ["½", "½"]
    assert len(calls) == bundles


def test_a_truncated_script_is_bundled_again(monkeypatch, tmp_path):
    monkeypatch.setenv("COVEY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(vl_convert, "javascript_bundle", lambda: "script " * 100)
    whole = pages.chart_script.__wrapped__()
    (cached,) = tmp_path.glob("vega-*")
    cached.write_bytes(cached.read_bytes()[:300])
    assert pages.chart_script.__wrapped__() == whole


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
def test_each_chart_of_an_odd_little_table_draws(table, options, tmp_path):
    result = covey.analyze(pl.DataFrame(table), **options)
    result.save(tmp_path, xlsx=True)
    page = report_html(result.findings)
    specs = re.findall('"application/json">(.*?)</script>', page)
    assert specs
    for spec in specs:
        assert "NaN" not in vl_convert.vegalite_to_svg(spec)


def test_an_outcome_comes_first_on_the_cards_in_the_table_and_in_the_terminal():
    table = customers().with_columns(
        churn=np.where(np.arange(180) % (20 - 9 * SEGMENTS), "no", "yes")
    )
    result = covey.analyze(table, method="kmeans", k=3, describe=["churn"])
    words = words_of(result.findings)
    assert "churn = yes, 50% against 14% overall high" in words
    assert "only describe the segments churn = yes 14% 6% 8% 50% Columns that formed" in words
    assert re.search(r"churn = yes +Stability.*\n0 +90 +50% +6% ", str(result))


def test_private_values_and_typing_errors_reach_no_file_that_is_sent_on(tmp_path):
    table = customers().with_columns(
        name=pl.format("person{}@example.org", pl.int_range(180)),
        diagnosis=np.array(["asthma", "angina", "anaemia"])[SEGMENTS],
    )
    table[7, "spending"] = 999_999_999
    result = covey.analyze(table, method="kmeans", k=3, exclude=["diagnosis"])
    result.save(tmp_path)
    for name in ("report.html", "summary.json", "model.covey"):
        assert not re.search(b"example.org|asthma|angina|anaemia", (tmp_path / name).read_bytes())
    spending = table["spending"].to_numpy()[:90]
    assert result.profiles[0].centre["spending"] == pytest.approx(np.delete(spending, 7).mean())
    assert np.nanmax(result.findings.scatter.axes[1].values) < 1000


def test_columns_that_lost_their_influence_are_named(monkeypatch):
    fit_kmeans = centres.fit_kmeans

    def without_the_last_column(job):
        weights = np.array([1.0, 1.0, 0.0])
        job.points[:] *= weights
        return replace(fit_kmeans(job), feature_weights=weights)

    monkeypatch.setattr(centres, "fit_kmeans", without_the_last_column)
    table = customers().with_columns(luck=np.random.default_rng(1).random(180))
    result = covey.analyze(table, method="kmeans", k=3)
    assert result.summary()["columns_downweighted"] == ["luck"]
    assert result.drivers["luck"] == 0
    assert re.search("given no weight: luck.*Other columns .*luck", words_of(result.findings))
    assert "No weight:    luck" in str(result)


def test_vectors_are_named_by_their_texts_and_never_by_their_components():
    rng = np.random.default_rng(0)
    vectors = (np.eye(40)[SEGMENTS] + rng.normal(0, 0.05, (180, 40))).astype(np.float32)
    table = pl.DataFrame({"embedding": vectors})
    names = [profile.name for profile in covey.analyze(table, method="kmeans", k=3).profiles]
    assert names == ["segment 0", "segment 1", "segment 2"]

    topics = np.array(["parcel", "refund", "password"])[SEGMENTS]
    endings = [f"u{n}@example.org" if n % 9 == 0 else f"desk {n}" for n in range(180)]
    texts = [
        f"Please help me with my {a}, and write to {b}"
        for a, b in zip(topics, endings, strict=True)
    ]
    result = covey.analyze(table.with_columns(message=pl.Series(texts)), method="kmeans", k=3)
    for profile, topic in zip(result.profiles, ("parcel", "refund", "password"), strict=True):
        assert profile.name.startswith(topic)
        assert f"my {topic}" in profile.typical_texts[0]
    assert result.findings.scatter.view == "layout"
    assert "example.org" not in report_html(result.findings) + result.summary_json()
