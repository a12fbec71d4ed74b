"""Prints requirements that pin each dependency to its floor, and add the tests' own tools."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    print(requirement.replace(">=", "==") + ".*")
for tool in project["optional-dependencies"]["test"]:
    if tool not in ("covey[dask]", "pandas", "mypy", "ruff", "import-linter"):
        print(tool)
print("pandas==2.2.*\npyarrow")
