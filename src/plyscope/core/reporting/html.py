"""Rendering of self-contained HTML reports, with all user text escaped."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

import jinja2


@cache
def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("plyscope", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = format_number
    return environment


def format_number(value: float | None, digits: int = 3) -> str:
    """Format a measurement for a report. Templates have this function as the filter ``number``.

    Parameters
    ----------
    value
        The number, or None for a dash.
    digits
        The number of significant digits. The integer part is never rounded or given an exponent.

    Returns
    -------
    str
        The formatted number.

    Examples
    --------
    >>> format_number(0.012345), format_number(12345.6)
    ('0.0123', '12,346')
    """
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def write_report(path: Path, template: str, **context: Any) -> None:
    """Render a Jinja template to a file.

    Parameters
    ----------
    path
        The output file.
    template
        The path, relative to the `plyscope` package, of a template that extends
        ``core/reporting/templates/base.html``.
    **context
        The template's variables.
    """
    html = _create_environment().get_template(template).render(context)
    path.write_text(html, encoding="utf-8", errors="replace")


def encode_data_uri(content: bytes, media_type: str) -> str:
    """Encode a file for embedding in a page.

    Parameters
    ----------
    content
        The file's bytes.
    media_type
        Its media type, such as ``image/png``.

    Returns
    -------
    str
        A base64 ``data:`` URI.
    """
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
