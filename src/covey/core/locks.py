"""Keeps a forked child from inheriting a lock that another thread holds, and would never free."""

import functools
import os
from collections.abc import Callable
from contextlib import nullcontext
from threading import RLock
from typing import Any, TypeVar

Value = TypeVar("Value")

# Held around late imports and the loading of kernels, which take locks of their own. A fork waits.
loading = RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=loading.acquire, after_in_parent=loading.release, after_in_child=loading.release
    )


class cached_property(functools.cached_property[Value]):
    """As in Python 3.12. In 3.11, all instances share one lock while a value is computed."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()
