"""Chooses the method and the number of clusters."""

from covey.analysis.auto.candidates import RunnerUp
from covey.analysis.auto.selection import Selection, select

__all__ = ["RunnerUp", "Selection", "select"]
