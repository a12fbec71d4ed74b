"""The charting library that each page holds. The command starts on it before NumPy has loaded."""

from functools import cache
from importlib.metadata import version

from covey.core.disk_cache import cached_bytes, read_entry


@cache
def chart_script() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script. Bundling takes seconds, so it is cached."""
    return cached_bytes(_cache_name(), _bundle).decode()


def is_cached() -> bool:
    return read_entry(_cache_name()) is not None


def _cache_name() -> str:
    return f"vega-{version('vl-convert-python')}.js"


def _bundle() -> bytes:
    import vl_convert  # only now, since it takes 9 MB

    return vl_convert.javascript_bundle().encode()  # type: ignore[call-arg]  # its stub is wrong
