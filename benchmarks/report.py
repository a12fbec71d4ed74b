"""Each table has 10 columns and six clusters, one of only 40 rows, which must all be drawn. Drawing
is Chromium's time to load the page and finish its last chart, offline.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import covey
from benchmarks.harness import best_time, blobs, header, row, seconds
from covey.report.page import report_html
from covey.report.style import COLOURS
from tests.report.browser import CHROMIUM, chromium, drawing_time, opened

RARE = 40


def analyse(n):
    rows, labels = blobs(n, 10, 5)
    rows[:RARE] += 40
    starts = [rows[RARE:][labels[RARE:] == cluster][0] for cluster in range(5)] + [rows[0]]
    result = covey.analyze(rows, method="kmeans", init=np.array(starts), scale="none")
    return result.findings


def draw(browser, path, text):
    """The drawing time, and how many points have the smallest cluster's colour."""
    colour = COLOURS[5]
    path.write_text(text, encoding="utf-8")
    with opened(browser, path) as page:
        return drawing_time(page), page.locator(f".mark-symbol path[fill='{colour}']").count()


def main():
    if CHROMIUM is None:
        print("Skipped: there is no chromium on PATH.")
        return
    tables = [analyse(n) for n in (5_000, 1_000_000)]
    written = [best_time(partial(report_html, findings)) for findings in tables]
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        pages = [(Path(folder, "report.html"), text) for _, text in written]
        # Taking turns spreads any change in the machine's load over both.
        turns = [[draw(browser, *page) for page in pages] for _ in range(3)]
    drawn = [min(times) for times in zip(*turns, strict=True)]

    header("rows", "size", "writing", "drawing")
    for findings, (writing, text), (drawn_in, rare) in zip(tables, written, drawn, strict=True):
        assert findings.profiles[5].size == rare == RARE, "the small cluster is not all drawn"
        size = f"{len(text.encode()) / 1e6:.2f} MB"
        row(f"{findings.data.rows:,}", size, seconds(writing), seconds(drawn_in))


if __name__ == "__main__":
    main()
