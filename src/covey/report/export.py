"""Charts as Altair objects that show and save with no network."""

import html as markup
import re
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import altair as alt
import vl_convert

from covey.core.errors import warn
from covey.core.parameters import check_choice, check_number
from covey.report import html
from covey.report.style import Spec

_FORMATS = ("html", "png", "svg", "pdf")
_SHARED_KEYS = ("config", "padding", "params")
_UNASSIGNED = "\U000efffd"  # no font has a glyph for it


class _Offline:
    """Altair's own HTML fetches its scripts from the web, and its images hide a missing font."""

    to_dict: Any

    def save(self, path: str | PathLike[str], scale: float = 2) -> None:
        """Write .html, .png, .svg or .pdf, by the suffix. `scale` multiplies a PNG's pixels."""
        path = Path(path)
        kind = check_choice(path.suffix.lower().removeprefix("."), "A chart's suffix", _FORMATS)
        scale = check_number(scale, "scale", strict=True)
        if kind == "html":
            path.write_text(self._page(), encoding="utf-8")
            return
        svg = vl_convert.vegalite_to_svg(self.to_dict(validate=False))
        if kind == "svg":
            path.write_text(svg, encoding="utf-8")
            return
        _warn_of_missing_fonts(svg)
        image = vl_convert.svg_to_png(svg, scale) if kind == "png" else vl_convert.svg_to_pdf(svg)
        path.write_bytes(image)

    def _page(self) -> str:
        spec = self.to_dict(validate=False)
        del spec["$schema"]  # it names Altair's version of Vega-Lite, and the page brings its own
        return html.render("chart.html", spec=spec)

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> dict[str, str]:
        return {"text/html": html.framed(self._page(), "Chart")}


class Chart(_Offline, alt.LayerChart):  # type: ignore[misc]  # a narrower save
    """One chart."""


class ChartRow(_Offline, alt.HConcatChart):  # type: ignore[misc]  # a narrower save
    """Charts side by side."""


def as_chart(spec: Spec) -> Chart:
    # Altair would check every row against its schema while it builds the chart.
    chart = Chart.from_dict({key: spec[key] for key in spec if key != "datasets"}, validate=False)
    chart.datasets = spec.get("datasets", {})
    return chart


def as_row(specs: tuple[Spec, ...], width: int) -> ChartRow:
    parts = [
        {key: spec[key] for key in spec if key not in _SHARED_KEYS} | {"width": width}
        for spec in specs
    ]
    shared = {key: specs[0][key] for key in _SHARED_KEYS}
    return ChartRow.from_dict({**shared, "hconcat": parts, "spacing": 40}, validate=False)


def _warn_of_missing_fonts(svg: str) -> None:
    text = markup.unescape(re.sub("<[^>]*>", "", svg))
    letters = sorted({letter for letter in text if letter.isprintable() and not letter.isascii()})
    if missing := [letter for letter in letters if _drawn(letter) == _drawn(_UNASSIGNED)]:
        warn(
            f"No installed font has {''.join(missing[:8])!r}, so the image shows empty boxes. "
            "Install Noto Sans CJK for Korean, Chinese and Japanese (fonts-noto-cjk on Debian and "
            "Ubuntu), or the Noto Sans font of another script, then restart Python."
        )


@cache
def _drawn(letter: str) -> bytes:
    """One letter as the exporter draws it, which is the only way to ask what fonts it has."""
    return vl_convert.svg_to_png(
        '<svg xmlns="http://www.w3.org/2000/svg" width="24" height="24">'
        f'<text y="18" font-size="18" font-family="Liberation Sans">{letter}</text></svg>'
    )
