"""The report and the charts in a real browser, with the network off."""

from contextlib import ExitStack

import numpy as np
import polars as pl
import pytest

import covey
from covey.report.page import report_html
from covey.report.style import COLOURS, GREY
from tests.report.browser import CHROMIUM, chromium, drawing_time, opened

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")

SCATTER, TREE = "Where the rows lie", "How the rows merge"
ALWAYS = ["What sets each cluster apart", SCATTER]
FIT = "How well each row fits its cluster"
ELBOWS = ["Spread left inside the clusters", "Share of the variation explained"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    """Open the report of an analysis, or any HTML."""
    with ExitStack() as pages:

        def open_page(source, width=1100):
            path = tmp_path / "page.html"
            is_text = isinstance(source, str)
            path.write_text(source if is_text else report_html(source.findings), encoding="utf-8")
            page = pages.enter_context(opened(browser, path, width))
            if not is_text:
                drawing_time(page)
            return page

        yield open_page


def figure(page, title):
    return page.locator("figure").filter(has=page.get_by_role("heading", name=title))


def points(page, title=SCATTER):
    return figure(page, title).locator(".mark-symbol").first.locator("path")


def attributes(marks, name):
    return marks.evaluate_all("(marks, name) => marks.map(m => m.getAttribute(name))", name)


def tooltip(page, mark):
    mark.hover(force=True)
    return page.locator("#vg-tooltip-element.visible").inner_text()


@pytest.mark.parametrize(
    ("method", "own_charts"),
    [
        ("kmeans", [FIT, *ELBOWS]),
        ("fuzzy", ["How firmly each row belongs", FIT, *ELBOWS]),
        ("hierarchical", [TREE, FIT]),
        ("dbscan", ["How crowded each row is", FIT]),
    ],
)
def test_every_chart_draws_and_fits_a_phone(show, analysed, method, own_charts):
    page = show(analysed(method), width=380)
    assert page.locator("figure h3").all_inner_texts() == ALWAYS + own_charts
    for chart in page.locator("figure").all():
        assert chart.locator("svg .role-mark > *").count() >= 9
        assert 300 < chart.locator("svg").bounding_box()["width"] <= 380
    assert page.evaluate("document.documentElement.scrollWidth") <= 380

    result = analysed(method)
    expected = [COLOURS[label] if label >= 0 else GREY for label in result.labels]
    assert sorted(attributes(points(page), "fill")) == sorted(expected)


def test_hovering_names_a_row_or_a_k_and_markup_stays_text(show, analysed, shops):
    page = show(analysed("kmeans"))
    text = tooltip(page, points(page).nth(30))
    stray = shops.row(60, named=True)
    assert text.startswith(stray.pop("name"))
    for column, value in stray.items():
        assert f"{column} {value:g}" in " ".join(text.split())
    assert page.locator("img, #vg-tooltip-element b, .card dd b").count() == 0

    targets = figure(page, ELBOWS[1]).locator(".mark-symbol").last.locator("path")
    assert tooltip(page, targets.nth(4)).startswith("k = 5")


def test_choosing_a_cluster_highlights_it_everywhere(show, analysed):
    page = show(analysed("kmeans"))

    def strong(marks):
        pairs = zip(attributes(marks, "fill"), attributes(marks, "opacity"), strict=True)
        return {fill for fill, opacity in pairs if float(opacity) > 0.5}

    bands = figure(page, FIT).locator(".mark-area path")
    page.locator(".card").nth(1).click()
    assert strong(points(page)) == strong(bands) == {COLOURS[1]}
    points(page).nth(30).click(force=True)
    assert strong(bands) == {COLOURS[0]}
    assert attributes(page.locator(".card:not(.faded)"), "data-cluster") == ["0"]
    page.locator(".key button").first.click()
    assert strong(points(page)) == set(COLOURS[:3])


def test_the_axes_switch_and_inner_points_are_ringed_on_request(show, analysed, shops):
    result = analysed("kmeans")
    page = show(result)
    column = shops.columns[2]
    page.get_by_label("Across").select_option(label=column)
    assert figure(page, SCATTER).locator("svg").get_by_text(f"{column} →").count() == 1
    across = points(page).evaluate_all("marks => marks.map(m => m.getCTM().e)")
    assert np.corrcoef(np.sort(across), np.sort(shops[column]))[0, 1] > 0.99999

    marks = figure(page, SCATTER).locator(".mark-symbol path")
    before = marks.count()
    page.get_by_label("Ring inner points").check()
    assert marks.count() - before == result.findings.scores.inner.sum() > 0


def test_dragging_the_cut_recolours_the_tree(show, analysed, shops):
    result = analysed("hierarchical")
    merges = result.findings.clustering.dendrogram.merges
    page = show(result)
    tree = figure(page, TREE)

    def leaves_by_colour():
        script = """chart => [...chart.querySelectorAll('.mark-rule line')]
            .filter(line => line.__data__.datum.rows == 1 && line.__data__.x == 0)
            .map(line => line.getAttribute('stroke'))"""
        colours = tree.evaluate(script)
        return {colour: colours.count(colour) for colour in colours if colour != GREY}

    assert leaves_by_colour() == dict(zip(COLOURS, np.bincount(result.labels), strict=False))
    tree.locator(".mark-rule line").last.scroll_into_view_if_needed()
    for k in (2, 4):
        grip = tree.locator(".mark-rule line").last.bounding_box()
        x, y = grip["x"] + grip["width"] / 2, grip["y"] + grip["height"] / 2
        shift = page.evaluate(
            "to => views[2].scale('x')(to) - views[2].scale('x')(views[2].signal('cut'))",
            (merges[-k, 2] + merges[1 - k, 2]) / 2,
        )
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + shift, y, steps=2)
        page.mouse.up()
        assert sorted(leaves_by_colour().values()) == sorted(np.bincount(covey.cut(merges, k=k)))
        assert tree.get_by_text(f"{k} clusters at").count() == 1


def test_a_map_keeps_a_cluster_on_the_date_line_together(show):
    rng = np.random.default_rng(0)
    places = np.repeat([[-17, 180], [-38, 172]], 40, axis=0) + rng.normal(size=(80, 2))
    table = pl.DataFrame({"lat": places[:, 0], "lon": (places[:, 1] + 180) % 360 - 180})
    page = show(covey.analyze(table, geo=("lat", "lon"), method="dbscan", eps=400, min_samples=4))
    marks = points(page, "The clusters on a map")
    across = marks.evaluate_all("marks => marks.map(m => m.getCTM().e)")
    assert len(across) == 80
    assert 50 < np.ptp(across) < 400


def test_a_table_of_nothing_but_noise_still_draws(show, shops):
    with pytest.warns(covey.CoveyWarning, match="noise"):
        page = show(covey.analyze(shops, method="dbscan", eps=1e-6))
    assert page.locator("h1").inner_text().startswith("No clusters were found")
    assert attributes(points(page), "fill") == [GREY] * len(shops)


def test_charts_are_drawn_again_to_fit_the_paper_and_then_the_screen(show, analysed):
    page = show(analysed("kmeans"))
    chart = figure(page, SCATTER).locator("svg")
    for moment, width in (("beforeprint", 688), ("afterprint", 976)):
        page.evaluate("moment => dispatchEvent(new Event(moment))", moment)
        assert float(chart.get_attribute("width")) == pytest.approx(width, abs=2)


def test_notebook_output_draws_in_a_frame_that_fits_it(show, analysed):
    result = analysed("kmeans")
    elbow = covey.plot.elbow(result)._repr_mimebundle_()["text/html"]
    page = show(f'<meta charset="utf-8">{result._repr_html_()}{elbow}')
    for frame, charts in zip(page.main_frame.child_frames, (5, 1), strict=True):
        drawing_time(frame)
        assert frame.locator("svg").count() == charts
        frame.wait_for_function("Math.abs(innerHeight - document.body.offsetHeight) <= 20")
