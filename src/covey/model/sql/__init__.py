"""A model as one SQL query.

The query is composed in SQLGlot's own dialect, which SQLGlot then translates. A row's cluster is a
scalar subquery, so the query can return the table's columns without knowing them all.
"""

from collections.abc import Sequence

import sqlglot

from covey.core.errors import CoveyError
from covey.core.parameters import check_choice
from covey.model.rules import Rule
from covey.model.sql.preparation import fill_groups_table, prepared_row
from covey.model.sql.rollup import entity_tables
from covey.model.sql.rules import cluster_of_row
from covey.model.sql.syntax import case, constant_table, table_name, text
from covey.prepare.preparation import Preparation
from covey.prepare.rollup import RollUp

_DIALECT_ALIASES = {"postgresql": "postgres", "sqlite3": "sqlite", "mssql": "tsql"}
_MOST_FEATURES = 500  # PostgreSQL allows 1,664 columns in a row, and a step may need twice these


def to_sql(
    table: str,
    dialect: str,
    preparation: Preparation,
    rule: Rule,
    method: str,
    names: Sequence[str],
    rollup: RollUp | None,
) -> str:
    """With a `rollup`, the table is a log, and the query gives a row for each customer."""
    dialect = _DIALECT_ALIASES.get(str(dialect).lower(), str(dialect).lower())
    check_choice(
        dialect, "The SQL dialect", [each.value for each in sqlglot.Dialects if each.value]
    )
    rows = table_name(table)
    if preparation.has_vectors:
        raise CoveyError("A model of text or vectors cannot be written as SQL. Use covey assign.")
    if (features := len(preparation.feature_names)) > _MOST_FEATURES:
        raise CoveyError(
            f"This model has {features:,} columns and categories, and a query can hold at most "
            f"{_MOST_FEATURES}. Use covey assign."
        )
    cluster, centres = cluster_of_row(rule, method, *prepared_row(preparation, dialect))
    tables: dict[str, str] = {}
    if rollup is not None:
        tables = entity_tables(rollup, preparation.columns, rows, dialect)
        rows = next(reversed(tables))
    definitions = [f"{alias} AS ({query})" for alias, query in tables.items()]
    constants = fill_groups_table(preparation) | centres
    definitions += [constant_table(alias, columns, dialect) for alias, columns in constants.items()]
    name = case([(str(number), text(each)) for number, each in enumerate(names)], "a.cluster")
    query = (
        f"{'WITH ' * bool(definitions)}{', '.join(definitions)} SELECT a.*, {name} AS cluster_name "
        f"FROM (SELECT t.*, ({cluster}) AS cluster FROM {rows} AS t) AS a"
    )
    return sqlglot.transpile(query, write=dialect, pretty=True)[0]
