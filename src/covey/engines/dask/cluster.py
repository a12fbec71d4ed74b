"""Reaches a scheduler, or starts a local cluster, for the length of one job."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster, get_client
from distributed.comm import CommClosedError, get_address_host_port

from covey import __version__
from covey.core import progress
from covey.core.errors import CoveyError

_CONNECT_SECONDS, _WORKER_SECONDS = 3, 10
_LOOPBACK = "127.0.0.1"
_CONNECTION_ERRORS = (CancelledError, CommClosedError)
_SETTINGS = {
    # A model of many rows is meant to travel with the tasks.
    "distributed.admin.large-graph-warning-threshold": "1 GB",
    # At Dask's 64 kB, a worker returns every block's buffers to the system and asks again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**26,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**23,
}
_is_connected: ContextVar[bool] = ContextVar("is_connected", default=False)


def current_client() -> Any:
    """The Dask client in use, or None if Dask's own threads would do the work."""
    try:
        return get_client()
    except ValueError:
        return None


@contextmanager
def connect(address: str | None, *, processes: bool = False) -> Iterator[None]:
    """Run the block on the scheduler at `address`, the caller's client, or a new local cluster.

    With `processes`, each worker imports the main module again, which breaks a script that has no
    `if __name__ == "__main__"` guard.
    """
    with ExitStack() as stack:
        if not _is_connected.get() and (address is not None or current_client() is None):
            stack.enter_context(dask.config.set(_SETTINGS))
            with progress.stage("Connecting to Dask"):
                if address is None:
                    stack.enter_context(Client(stack.enter_context(_local_cluster(processes))))
                else:
                    _check_workers(stack.enter_context(_reach(address)), address)
        stack.callback(_is_connected.reset, _is_connected.set(True))
        client = current_client()
        try:
            yield
        except KilledWorker:
            raise CoveyError(
                "Dask's workers kept dying on one partition, most likely for lack of memory. Give "
                "them more, or split the data into smaller files."
            ) from None
        except Exception as error:
            if client.status == "running" and not isinstance(error, _CONNECTION_ERRORS):
                raise
            raise CoveyError("The Dask scheduler went away, or cancelled the job.") from None


def _local_cluster(processes: bool) -> Any:
    return LocalCluster(
        processes=processes,
        host=_LOOPBACK,
        protocol="tcp://",
        silence_logs=logging.CRITICAL + 1,
        # The scheduler opens a port for its health check even without a dashboard.
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
    )


def _reach(address: str) -> Any:
    try:
        get_address_host_port(address)  # a Client that fails on this hangs as it is deleted
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError) as error:
        cause = "nothing answered" if isinstance(error, OSError) else "it is not tcp://HOST:PORT"
        raise CoveyError(
            f"Cannot reach a Dask scheduler at {address!r}: {cause}. Check the address, or leave "
            "out --scheduler to work on this computer."
        ) from None


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise CoveyError(f"The Dask scheduler at {address!r} has no workers.") from None

    def version() -> str | None:  # travels by value, so it also runs where Covey is missing
        try:
            return __import__("covey").__version__
        except ImportError:
            return None

    found = {address: client.run_on_scheduler(version), **client.run(version)}
    if mismatched := [host for host in found if found[host] != __version__]:
        host = mismatched[0]
        has = "no Covey" if found[host] is None else f"Covey {found[host]}"
        raise CoveyError(f"{host} has {has}. Install Covey {__version__} on the whole cluster.")
