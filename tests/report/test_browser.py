"""The report and the charts in a real browser, with the network off."""

import re
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import covey
from covey.report.page import report_html
from covey.report.style import COLOURS, GREY
from tests.report.browser import CHROMIUM, chromium, drawing_time, opened

pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH"),
    pytest.mark.filterwarnings("ignore::covey.CoveyWarning"),
]

SCATTER, TREE = "Where the rows lie", "How the rows merge"
FIT = "How well each row fits its segment"
ELBOWS = ["Spread left inside the segments", "Share of the variation explained"]
PHONE = 390
# The texts of a chart that stick out of it, end in an ellipsis, collide or repeat along an axis.
BAD_LABELS = """svg => {
    const frame = svg.getBoundingClientRect();
    const isShown = text => text.textContent && text.getAttribute('opacity') != '0';
    const bad = [...svg.querySelectorAll('text')].filter(isShown).filter(text => {
        const box = text.getBoundingClientRect();
        return box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1
            || box.bottom > frame.bottom + 1 || text.textContent.endsWith('…');
    });
    for (const axis of svg.querySelectorAll('.role-axis-label')) {
        const labels = [...axis.children].filter(isShown);
        bad.push(...labels.filter((label, n) => labels.slice(0, n).some(other => {
            const [a, b] = [label, other].map(text => text.getBoundingClientRect());
            const collide = a.left < b.right && b.left < a.right
                && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
            return collide || label.textContent == other.textContent;
        })));
    }
    return bad.map(text => text.textContent);
}"""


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
            page = pages.enter_context(opened(browser, path, width, touch=width == PHONE))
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
    return shown_tooltip(page)


def shown_tooltip(page):
    box = page.locator("#tooltip").bounding_box()
    assert 0 <= box["x"] <= page.viewport_size["width"] - box["width"]
    return " ".join(page.locator("#tooltip").inner_text().split())


@pytest.fixture(scope="module")
def accounts():
    """Skewed amounts of very different sizes, with one extreme row, and long, similar names."""
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=300)
    stem = "Average monthly balance of the account, in the"
    table = {
        f"{stem} first year": rng.lognormal(5 + 2 * kind, 0.5),
        f"{stem} second year": rng.lognormal(12 - kind, 0.5),
        "cash advance": np.append(rng.normal(22_460 + 3000 * kind[1:], 900), 90_000),
        "rate": rng.normal(0.0004 * kind, 0.0001),
        "birth": rng.integers(1950, 1990, 300),
    }
    return covey.analyze(table, list(table), "kmeans", k=3, scale="robust")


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
    page = show(analysed(method), width=PHONE)
    assert page.locator("figure h3").all_inner_texts() == [SCATTER, *own_charts]
    for chart in page.locator("figure").all():
        assert chart.locator("svg .role-mark > *").count() >= 9
        assert 300 < chart.locator("svg").bounding_box()["width"] <= PHONE
        assert not chart.locator("svg").evaluate(BAD_LABELS)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE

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
    assert page.locator("img, #tooltip b, .card dd b").count() == 0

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
    assert figure(page, SCATTER).locator("svg").get_by_text(column, exact=True).count() == 1
    assert "within 1.2 times its average distance" in figure(page, SCATTER).inner_text()
    across = points(page).evaluate_all("marks => marks.map(m => m.getCTM().e)")
    assert np.corrcoef(np.sort(across), np.sort(shops[column]))[0, 1] > 0.99999

    marks = figure(page, SCATTER).locator(".mark-symbol path")
    before = marks.count()
    page.get_by_label("Ring inner points").check()
    assert marks.count() - before == result.findings.scores.inner.sum() > 0


def test_dragging_the_cut_shows_other_groups_and_keeps_the_key_and_the_highlight(
    show, analysed, shops
):
    result = analysed("hierarchical")
    merges = result.findings.clustering.dendrogram.merges
    page = show(result)
    tree = figure(page, TREE)

    def strong_leaves():
        script = """chart => [...chart.querySelectorAll('.mark-rule line')]
            .filter(line => line.__data__.datum.rows == 1 && line.__data__.x == 0)
            .filter(line => line.__data__.opacity == 1).map(line => line.getAttribute('stroke'))"""
        colours = tree.evaluate(script)
        return {colour: colours.count(colour) for colour in colours}

    sizes = dict(zip(COLOURS, np.bincount(result.labels), strict=False))
    assert "Drag the line" in tree.inner_text()
    assert strong_leaves() == sizes
    page.locator(".key button").nth(1).click()
    tree.locator(".mark-rule line").last.scroll_into_view_if_needed()
    for k in (2, 4):
        grip = tree.locator(".mark-rule line").last.bounding_box()
        x, y = grip["x"] + grip["width"] / 2, grip["y"] + grip["height"] / 2
        shift = page.evaluate(
            "to => views[1].scale('x')(to) - views[1].scale('x')(views[1].signal('cut'))",
            (merges[-k, 2] + merges[1 - k, 2]) / 2,
        )
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + shift, y, steps=2)
        page.mouse.up()
        boxes = tree.locator(".mark-rect path").evaluate_all(
            "boxes => boxes.map(b => b.getBBox().height)"
        )
        assert sorted(round(box / 14) for box in boxes) == sorted(
            np.bincount(covey.cut(merges, k=k))
        )
        assert tree.get_by_text(f"Trial: -k {k} at").count() == 1
        assert strong_leaves() == {COLOURS[1]: sizes[COLOURS[1]]}


def test_a_map_keeps_a_cluster_on_the_date_line_together(show):
    rng = np.random.default_rng(0)
    places = np.repeat([[-17, 180], [-38, 172]], 40, axis=0) + rng.normal(size=(80, 2))
    table = pl.DataFrame({"lat": places[:, 0], "lon": (places[:, 1] + 180) % 360 - 180})
    page = show(covey.analyze(table, geo=("lat", "lon"), method="dbscan", eps=400, min_samples=4))
    marks = points(page, "The segments on a map")
    across = marks.evaluate_all("marks => marks.map(m => m.getCTM().e)")
    assert len(across) == 80
    assert 50 < np.ptp(across) < 400


def test_a_table_of_nothing_but_noise_still_draws(show, shops):
    with pytest.warns(covey.CoveyWarning, match="noise"):
        page = show(covey.analyze(shops, method="dbscan", eps=1e-6))
    assert page.locator("h1").inner_text().startswith("No segments were found")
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
    for frame, charts in zip(page.main_frame.child_frames, (4, 1), strict=True):
        drawing_time(frame)
        assert frame.locator("svg").count() == charts
        frame.wait_for_function("Math.abs(innerHeight - document.body.offsetHeight) <= 20")


@pytest.mark.parametrize("width", [PHONE, 1100])
def test_no_label_is_clipped_or_repeated_on_any_axis(show, accounts, width):
    page = show(accounts, width)
    chart, ticks = figure(page, SCATTER).locator("svg"), {}
    for name in page.get_by_label("Up").locator("option").all_inner_texts():
        for menu in ("Up", "Across"):
            page.get_by_label(menu).select_option(label=name)
        assert not chart.evaluate(BAD_LABELS)
        ticks[name] = chart.locator(".role-axis-label").last.locator("text").all_text_contents()
        assert len(ticks[name]) >= 3
        heights = points(page).evaluate_all("marks => marks.map(m => m.getCTM().f)")
        assert np.ptp(np.quantile(heights, [0.05, 0.95])) > 0.4 * np.ptp(heights)
    assert "1970" in ticks["birth"]
    assert "24,000" in ticks["cash advance"]
    labels = page.locator(".profiles .shaded th:not([colspan])")
    assert labels.all_inner_texts() == accounts.columns_used
    assert labels.evaluate_all("cells => cells.every(c => c.scrollWidth <= c.clientWidth)")


def test_a_tooltip_gives_the_plotted_columns_and_plain_numbers(show):
    rows = np.random.default_rng(0).normal(22_460, 3000, (40, 12)).round(1)
    rows[:20, :6] += 20_000
    page = show(covey.analyze(rows, method="kmeans", k=2))
    leftmost = np.argmin(points(page).evaluate_all("marks => marks.map(m => m.getCTM().e)"))
    assert "x12" not in tooltip(page, points(page).nth(int(leftmost)))
    page.get_by_label("Up").select_option(label="x12")
    text = tooltip(page, points(page).nth(int(leftmost)))
    row = int(re.match(r"Row (\d+)", text)[1]) - 1
    assert f"x12 {rows[row, 11]:,}" in text
    targets = figure(page, ELBOWS[0]).locator(".mark-symbol").last.locator("path")
    assert "Sum of squares 468 " in tooltip(page, targets.first)


@pytest.mark.parametrize("scale", ["auto", "shares"])
def test_shades_rise_with_their_numbers(show, scale):
    rng = np.random.default_rng(0)
    rows = rng.lognormal(rng.normal(3, 1, (6, 5))[rng.integers(6, size=300)], rng.random(5) + 0.3)
    page = show(covey.analyze(rows, method="kmeans", k=6, scale=scale))
    script = """rows => rows.map(row => [...row.querySelectorAll('[data-spread]')].map(cell => {
        const [red, , blue] = getComputedStyle(cell).backgroundColor.match(/\\d+/g);
        return [parseFloat(cell.innerText.replaceAll(',', '')), red - blue];
    }))"""
    lines = page.locator(".profiles:visible .shaded tr:not(.section)").evaluate_all(script)
    assert len(lines) == 5
    for cells in lines:
        warmth = [shade for _, shade in sorted(cells)]
        assert warmth == sorted(warmth)
        assert warmth[0] < 0 < warmth[-1]


def test_tooltips_can_be_reached_by_touch_and_by_keyboard(show, analysed, shops):
    result = analysed("kmeans")
    page = show(result, PHONE)
    stray = points(page).nth(30)
    stray.scroll_into_view_if_needed()
    box = stray.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] + 8, box["y"])  # a finger misses a little
    assert shown_tooltip(page).startswith(shops["name"][60])
    page.locator("[data-spread]").first.tap()
    spread = result.profiles[0].spread[shops.columns[1]]
    assert shown_tooltip(page).endswith(f"Standard deviation {spread:.2f}")

    page.keyboard.press("Escape")
    assert page.locator("#tooltip").is_hidden()
    page.locator(".key button").last.focus()
    for key in ("Tab", "ArrowRight"):
        page.keyboard.press(key)
    assert shown_tooltip(page).startswith("2: ")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    assert shown_tooltip(page).startswith(shops["name"][0])


def test_ordered_columns_keep_their_order_and_no_card_is_blank(show):
    rng = np.random.default_rng(0)
    hours = [f"{hour % 24:02}:00~{hour % 24:02}:59 승차" for hour in range(4, 28)]
    sizes = np.repeat([20, 10, 30], [60, 20, 20])[:, None]
    table = pl.DataFrame(rng.normal(sizes + 5 * np.sin(np.arange(24)), 2), hours)
    page = show(covey.analyze(table, hours, "kmeans", k=3), PHONE)
    assert page.locator(".shaded th:not([colspan])").all_inner_texts() == hours
    curves = figure(page, "The curves: 승차 04:00 to 03:00")
    assert attributes(curves.locator(".mark-line path"), "stroke")[1:] == list(COLOURS[:3])
    assert not curves.locator("svg").evaluate(BAD_LABELS)
    assert all(card.locator(".traits li").count() for card in page.locator(".card").all())


def test_a_hundred_segments_keep_their_traits_can_be_searched_and_all_print(show):
    rng = np.random.default_rng(0)
    sites = np.argwhere(np.ones((10, 10))) * 10.0 + 0.5
    rows = sites.repeat(4, axis=0) + rng.normal(0, 0.1, (400, 2))
    names = [f"topic {number:02}" for number in range(100)]
    page = show(covey.analyze(rows, eps=1, min_samples=3, scale="none", names=names))
    cards = page.locator(".card:visible")
    assert cards.count() == 24
    page.get_by_label("Search the segments").fill("Topic 77")
    assert "topic 77" in cards.locator("button").all_inner_texts()
    assert cards.count() < 10
    page.get_by_label("Highlight").select_option(label="77: topic 77")
    assert sum(float(each) > 0.5 for each in attributes(points(page), "opacity")) == 4

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert cards.count() == cards.filter(has=page.locator(".traits li")).count() == 100
    widths = page.locator(".profiles:visible").evaluate_all("all => all.map(t => t.offsetWidth)")
    assert len(widths) > 1
    assert max(widths) <= 688


def test_the_repeat_command_is_shown_exactly(show, analysed):
    command = "covey analyze 'a\nb\r\t  <i>&amp;.csv'"
    page = show(
        SimpleNamespace(findings=replace(analysed("kmeans").findings, repeat_command=command))
    )
    assert page.locator("pre").first.text_content() == command


def test_the_levels_names_fit_their_boxes_on_a_phone(show, accounts):
    page = show(covey.analyze(accounts.table, accounts.columns_used, "kmeans", k=[2, 3, 9]), PHONE)
    boxes = page.locator(".levels li")
    assert boxes.count() == 14
    assert boxes.evaluate_all("boxes => boxes.every(box => box.scrollHeight <= box.clientHeight)")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE


def test_the_cash_advances_of_real_customers_are_spread_out_and_readable(show, shared):
    page = show(covey.analyze(shared / "tables" / "CC GENERAL.csv", method="kmeans", k=3))
    page.get_by_label("Up").select_option(label="CASH_ADVANCE")
    chart = figure(page, SCATTER).locator("svg")
    assert not chart.evaluate(BAD_LABELS)
    assert {"0", "1,000", "10,000", "CASH_ADVANCE (log scale)"} <= set(
        chart.locator("text").all_text_contents()
    )
