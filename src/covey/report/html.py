"""Pages that need no network: the templates, and the charting library written into them."""

import html
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from covey import __version__
from covey.core import words
from covey.core.disk_cache import read_entry, write_entry
from covey.report.chart_script import chart_script


class _CompiledTemplates(jinja2.BytecodeCache):
    """Compiling the page takes several times as long as filling it in."""

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(read_entry(self._name(bucket)) or b"")

    def dump_bytecode(self, bucket: Bucket) -> None:
        write_entry(self._name(bucket), bucket.bytecode_to_string())

    def _name(self, bucket: Bucket) -> str:
        """Jinja itself checks the template's text, and Python's version."""
        return f"templates/{bucket.key}-{__version__}-{jinja2.__version__}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "assets"),
    bytecode_cache=_CompiledTemplates(),
    autoescape=True,
    finalize=lambda value: words.printable(value) if type(value) is str else value,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
# Key order is kept, and text takes half the room as UTF-8 that it takes as escapes.
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}


def _verbatim(text: str) -> Markup:
    """Every character, as a command needs. A browser would turn a bare return into a line feed."""
    return escape(text).replace("\r", Markup("&#13;"))


_TEMPLATES.filters.update(
    count=words.count, percent=words.percent, short=words.short, verbatim=_verbatim
)


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(vega=chart_script(), **context)


def framed(page: str, title: str) -> str:
    """A page as notebook output. The frame keeps its styles and scripts from the notebook's."""
    return (
        f'<iframe title="{html.escape(title)}" srcdoc="{html.escape(page)}" '
        'style="width: 100%; height: 600px; border: 0"></iframe>'
    )
