"""Conversion of Great Expectations' Data Docs to a site that makes no network requests."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from plyscope.core.reporting.html import write_report

_REMOTE_RESOURCE = re.compile(r"<script.*?</script>|<(link|img)\s[^>]*>|url\('http[^)]*\)", re.DOTALL)
_CONTENT_SECURITY_POLICY = (
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
# Replaces Bootstrap, and hides the controls that need its scripts.
_STYLE = """<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 1rem auto; padding: 0 1rem; }
table { border-collapse: collapse; }
td, th { border-bottom: 1px solid #ddd; padding: .3rem .7rem; text-align: left; }
nav, footer, img, button, .modal, .nav, .d-print-none, .ge-cta-footer { display: none !important; }
</style>"""


def write_offline_docs(
    site_directory: Path, output_directory: Path, violations_by_table: Mapping[str, Sequence[str]]
) -> Path:
    """Copy a Data Docs site without its remote resources.

    The original pages load scripts, fonts and a logo from third parties, which discloses each visit to them.
    Those scripts render the original index, so a static index replaces it.

    Parameters
    ----------
    site_directory
        The site that Great Expectations built.
    output_directory
        The directory to write, which is replaced.
    violations_by_table
        The violation messages of each validated table, for the index.

    Returns
    -------
    Path
        The index page.
    """
    shutil.rmtree(output_directory, ignore_errors=True)
    shutil.copytree(site_directory, output_directory)
    for page in output_directory.rglob("*.html"):
        html = _REMOTE_RESOURCE.sub("", page.read_text(encoding="utf-8"))
        html = html.replace("<head>", f"<head>{_CONTENT_SECURITY_POLICY}", 1)
        page.write_text(html.replace("</head>", f"{_STYLE}</head>", 1), encoding="utf-8")
    page_by_table = {
        name: next((output_directory / "validations" / name).rglob("*.html")).relative_to(output_directory)
        for name in violations_by_table
    }
    index_path = output_directory / "index.html"
    write_report(
        index_path,
        "pipeline/validation/templates/data_docs.html",
        violations_by_table=violations_by_table,
        page_by_table=page_by_table,
    )
    return index_path
