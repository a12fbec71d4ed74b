"""Tells a listener, such as the command line's spinner, what long work is under way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
_stage: ContextVar[str] = ContextVar("stage", default="")


@contextmanager
def listen(listener: Callable[[str], None]) -> Iterator[None]:
    """Call `listener` with the name of each stage that starts or resumes inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Name the work that is done inside the block."""
    token = _stage.set(name)
    _announce()
    try:
        yield
    finally:
        _stage.reset(token)
        _announce()


def _announce() -> None:
    if (listener := _listener.get()) and (name := _stage.get()):
        listener(name)
