"""`python -m benchmarks [NAME...]` runs benchmarks and rewrites their sections of the docs."""

import ast
import re
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "benchmarks.md"
SECTION = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
NEEDS_A_CARD = {"gpu"}


def measure(name):
    """A benchmark's method and its tables. Each has its own process, since peers patch others."""
    method = ast.get_docstring(ast.parse((FOLDER / f"{name}.py").read_text()))
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    tables = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    print(f"\n## {name}\n{tables}", flush=True)
    return f"{method}\n\n{tables.strip()}\n\n"


def publish(name, text):
    def rewrite(section):
        return section[1] + text + section[3] if section[2] == name else section[0]

    PAGE.write_text(SECTION.sub(rewrite, PAGE.read_text()))


def main():
    known = [section[2] for section in SECTION.finditer(PAGE.read_text())]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"No benchmark {', '.join(unknown)}. Choose from {', '.join(known)}.")
    for name in sys.argv[1:] or [name for name in known if name not in NEEDS_A_CARD]:
        publish(name, measure(name))


main()
