"""The report's size and drawing time do not grow with the table.

Each table has 10 columns and six clusters, one of only 40 rows, and is analysed with k-means.
Writing is the time to make the page from the findings. Drawing is Chromium's time from the start
of loading until the last chart is drawn, with the network off: the best of three. "Rare rows
drawn" counts the small cluster's points in the scatter.

The second table times the two stages that follow the clustering, on a small, a tall and a wide
table: describing the clusters (with the little that is left of
the model), and making the page and summary.json.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import covey
from benchmarks.harness import best_time, blobs, header, row, seconds
from covey.core import progress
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


def describing(n, d):
    """The seconds that describing takes, and the analysis."""
    starts = {}
    with progress.listen(lambda stage: starts.setdefault(stage, time.perf_counter())):
        result = covey.analyze(blobs(n, d, 5)[0], method="kmeans", k=5)
    return time.perf_counter() - starts["Describing the clusters"], result


def stages():
    describing(300, 10)
    header("table", "describing", "page and summary", "page size", "summary size")
    for n, d in ((300, 10), (1_000_000, 10), (1_000, 20_000)):
        described, result = describing(n, d)
        writing, texts = best_time(lambda r=result: (report_html(r.findings), r.summary_json()))
        sizes = (f"{len(text.encode()) / 1e6:.2f} MB" for text in texts)
        row(f"{n:,} x {d:,}", seconds(described), seconds(writing), *sizes)


def drawing():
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

    header("rows", "size", "writing", "drawing", "against 5,000 rows", "rare rows drawn")
    for findings, (writing, text), (drawn_in, rare) in zip(tables, written, drawn, strict=True):
        assert findings.profiles[5].size == rare == RARE, "the small cluster is not all drawn"
        row(
            f"{findings.data.rows:,}",
            f"{len(text.encode()) / 1e6:.2f} MB",
            seconds(writing),
            seconds(drawn_in),
            f"{drawn_in / drawn[0][0]:.2f}x",
            f"{rare} of {RARE}",
        )


def main():
    drawing()
    stages()


if __name__ == "__main__":
    main()
