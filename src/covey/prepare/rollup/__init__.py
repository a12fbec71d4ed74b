"""Turns a log of orders or transactions into a table with one row for each customer."""

from covey.prepare.rollup.plan import plan_rollup, suggest_key
from covey.prepare.rollup.rollup import RollUp
from covey.prepare.rollup.sums import entity_rows, merge_partitions, sum_partition

__all__ = [
    "RollUp",
    "entity_rows",
    "merge_partitions",
    "plan_rollup",
    "suggest_key",
    "sum_partition",
]
