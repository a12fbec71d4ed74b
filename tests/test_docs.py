import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(page.name, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
]


@pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")
@pytest.mark.parametrize(("page", "code"), EXAMPLES)
def test_example_runs(page, code, tmp_path, monkeypatch):
    if "import torch" in code and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("there is no GPU")
    if "import dask" in code:
        pytest.importorskip("dask", reason="the dask extra is not installed")
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page, "exec"), {"__name__": "__main__"})


@pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")
def test_the_guides_script_runs(capsys):
    runpy.run_path(ROOT / "examples" / "orders.py")
    in_sql = capsys.readouterr().out.splitlines()[-1]
    assert in_sql == "In SQL: {'Lapsed': 300, 'Regular': 200, 'Best': 100}"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert heading in slugs
