"""Turns a log of orders or transactions into a table with one row for each customer."""

from covey.prepare.rollup.plan import plan_rollup, suggest_key
from covey.prepare.rollup.rollup import RollUp

__all__ = ["RollUp", "plan_rollup", "suggest_key"]
