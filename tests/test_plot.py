"""covey.plot on arrays: what each chart holds, how it saves, and what it refuses."""

import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import vl_convert
from PIL import Image
from scipy.cluster import hierarchy
from sklearn.metrics import silhouette_samples
from sklearn.neighbors import NearestNeighbors

import covey
from covey import CoveyError, CoveyWarning, plot
from covey.report.style import COLOURS, GREY

LABELS = np.repeat([0, 1, 2], [20, 12, 8])
X = np.random.default_rng(0).normal(size=(40, 3)) + LABELS[:, None] * [6, -4, 2]
Z = hierarchy.linkage(X, "ward")
SHARES = np.eye(3)[LABELS] * 0.7 + 0.1
AWKWARD = ["a.b[0]", 'say "x"\\', "</script><i>&\x00"]


def marks(chart, kind):
    """The items of each of a chart's marks of one kind, as Vega lays them out."""

    def walk(mark):
        if mark["role"] == "mark" and mark["marktype"] == kind:
            yield mark["items"]
        for group in mark["items"]:
            for inner in group.get("items", []):
                yield from walk(inner)

    return list(walk(vl_convert.vegalite_to_scenegraph(chart.to_dict())["scenegraph"]))


def texts(chart):
    svg = ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict()))
    return [" ".join(node.itertext()) for node in svg.findall(".//{*}text")]


def test_the_scatter_marks_centres_greys_noise_and_rings_inner_points():
    labels = np.where(np.arange(40) < 3, -1, LABELS)
    points, *_, rings, centres = marks(plot.scatter(X[:, :2], labels, inner=True), "symbol")
    assert [point["fill"] for point in points] == [COLOURS[i] if i >= 0 else GREY for i in labels]
    assert len(rings) == covey.inner_points(X[:, :2], labels).sum()
    places = np.array([[point["x"], point["y"]] for point in points])
    for cluster, centre in enumerate(centres[::-1]):
        assert [centre["x"], centre["y"]] == pytest.approx(
            places[labels == cluster].mean(axis=0), abs=0.01
        )


def test_column_names_and_labels_are_shown_as_given():
    frame = pd.DataFrame(X, columns=AWKWARD)
    shown = texts(plot.profiles(frame, np.array(["b", "<a>", "c"])[LABELS]))
    assert {"a.b[0]", 'say "x"\\', "</script><i>&", "0: <a>", "1: b"} <= set(map(str.strip, shown))
    assert any(text.startswith(f"{X[LABELS == 1, 0].mean():.1f}"[:-1]) for text in shown)
    (numbers, *_) = marks(plot.scatter(frame, LABELS + 1), "text")
    assert sorted(number["text"] for number in numbers) == [1, 2, 3]


@pytest.mark.parametrize(
    "names", [[f"{'a' * 70}{i}{'b' * 70}" for i in range(3)], ["title", "Cluster", "__proto__"]]
)
def test_names_that_could_clash_as_keys_of_a_tooltip_still_draw(names):
    assert len(marks(plot.scatter(pd.DataFrame(X, columns=names), LABELS), "symbol")[0]) == 40


def test_numbers_of_centres_that_coincide_are_not_drawn_over_each_other():
    rings = np.array([[1, 0], [-1, 0], [0, 2], [0, -2], [5, 5]])
    (numbers, *_) = marks(plot.scatter(rings, [0, 0, 1, 1, 2]), "text")
    heights = {number["text"]: number["y"] for number in numbers}
    assert heights[1] - heights[0] == pytest.approx(22)


def test_the_silhouette_plot_has_each_clusters_rows_in_descending_order():
    expected = silhouette_samples(X, LABELS)
    chart = plot.silhouette(X, LABELS)
    for cluster, band in enumerate(marks(chart, "area")):
        drawn = [step["x"] for step in band[:-1]]
        assert np.corrcoef(drawn, np.sort(expected[cluster == LABELS])[::-1])[0, 1] > 0.9999
    assert cluster == 2
    assert f"mean {expected.mean():.2f}" in texts(chart)


def test_the_elbow_has_both_curves_and_the_threshold():
    choice = covey.choose_k(X, k_max=6)
    chart = plot.elbow(choice)
    for line, curve in zip(marks(chart, "line"), (choice.within, choice.explained), strict=True):
        assert np.corrcoef([point["y"] for point in line], curve)[0, 1] == pytest.approx(-1)
    assert {"90%", "k = 3"} <= set(texts(chart))


def test_the_k_distance_curve_counts_the_row_itself():
    chart = plot.k_distance(X, 4, eps=1.5)
    expected = np.sort(NearestNeighbors(n_neighbors=4).fit(X).kneighbors(X)[0][:, -1])
    (line,) = marks(chart, "line")
    assert np.corrcoef([point["y"] for point in line], expected)[0, 1] == pytest.approx(-1)
    assert "eps = 1.5" in texts(chart)


def test_shared_rows_are_paler():
    shares = SHARES.copy()
    shares[0] = [0.34, 0.33, 0.33]
    points = marks(plot.memberships(X, shares), "symbol")[0]
    assert points[0]["opacity"] < 0.15 < 0.6 < points[1]["opacity"]


@pytest.mark.parametrize("method", ["ward", "centroid", "single"])
@pytest.mark.parametrize("cut", [{"k": 1}, {"k": 7}, {"height": 1.4}])
def test_the_dendrogram_colours_each_leaf_by_its_cluster(method, cut):
    merges = hierarchy.linkage(X, method)
    chart = plot.dendrogram(merges, names=[f"r{row}" for row in range(40)], **cut)
    order = [int(text[1:]) for text in texts(chart) if text.startswith("r")][::-1]  # top first
    stems = sorted((s["y"], s["stroke"]) for s in marks(chart, "rule")[2] if s["x"] == 0)
    labels = covey.cut(merges, **cut)
    assert sorted(order) == list(range(40))
    assert [colour for _, colour in stems] == [COLOURS[labels[row] % 9] for row in order]


def test_a_large_dendrogram_is_truncated_and_accounts_for_every_row():
    merges = hierarchy.linkage(np.random.default_rng(0).normal(size=(900, 2)), "ward")
    sizes = [text.split()[0] for text in texts(plot.dendrogram(merges)) if text.endswith(" rows")]
    assert len(sizes) == 40
    assert sum(map(int, sizes)) == 900


@pytest.mark.parametrize(
    ("rows", "geo"),
    [
        (X[:, :1], False),
        (np.ones((40, 3)), False),
        (X * 1e-150, False),
        (X * 1e149, False),
        (X[:, :2] * 0.01 + [51, 0], True),
        (np.full((40, 2), 90.0), True),
        (X[:, :2] + [0, 180], True),
        (X[:, :2] * [5, 30], True),
    ],
)
def test_every_row_lands_inside_the_scatter(rows, geo):
    chart = plot.scatter(rows, LABELS, geo=geo)
    points = marks(chart, "symbol")[0]
    assert len(points) == 40
    assert all(0 <= p["x"] <= chart.width and 0 <= p["y"] <= chart.height for p in points)


def test_a_chart_saves_in_each_format_and_stays_editable(tmp_path):
    chart = plot.scatter(X, LABELS).properties(title="Ours")
    for suffix in ("html", "png", "svg", "pdf"):
        chart.save(tmp_path / f"chart.{suffix}")
    assert Image.open(tmp_path / "chart.png").width > 2 * chart.width
    assert (tmp_path / "chart.pdf").read_bytes().startswith(b"%PDF")
    assert ">Ours<" in (tmp_path / "chart.svg").read_text(encoding="utf-8")
    assert "<script src" not in (tmp_path / "chart.html").read_text(encoding="utf-8")


def test_an_image_that_lacks_a_font_says_which_to_install(tmp_path):
    with warnings.catch_warnings(action="error", category=CoveyWarning):
        plot.dendrogram(Z[:1] * [0, 0, 1, 1] + [0, 1, 0, 0], names="éß").save(tmp_path / "a.png")
    with pytest.warns(CoveyWarning, match="'\U00018b00'.*Noto Sans CJK"):  # Khitan: a rare script
        plot.dendrogram(Z, names=["é\U00018b00"] * 40).save(tmp_path / "b.png")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.scatter(X), "Give the labels"),
        (lambda: plot.scatter(X, LABELS[1:]), "40 rows"),
        (lambda: plot.scatter(X, LABELS, names="ab"), "2 names for 40 rows"),
        (lambda: plot.scatter(X, LABELS, geo=True), "not 3 columns"),
        (lambda: plot.scatter([[120, 30]], [0], geo=True), "Latitude 120"),
        (lambda: plot.scatter(X, LABELS).save("chart.gif"), "'gif'"),
        (lambda: plot.memberships(X, SHARES * 2), "1.6"),
        (lambda: plot.memberships(X, SHARES[1:]), "39 rows"),
        (lambda: plot.profiles(X, [-1] * 40), "no cluster"),
        (lambda: plot.dendrogram(X), "4"),
        (lambda: plot.elbow(X), "choose_k"),
        (lambda: plot.k_distance(X, 0), "not 0"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(CoveyError, match=message):
        call()


def test_an_analysis_gives_the_charts_of_its_method_and_names_what_others_need():
    result = covey.analyze(X, method="hierarchical", k=3)
    for chart in (plot.scatter, plot.silhouette, plot.profiles, plot.dendrogram):
        assert chart(result).to_dict()["layer"]
    with pytest.raises(CoveyError, match='method="fuzzy"'):
        plot.memberships(result)
    with pytest.raises(CoveyError, match="its own labels"):
        plot.scatter(result, LABELS)
