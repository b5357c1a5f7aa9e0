"""Routes that serve the operator page."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response

from plyscope.service.api.paths import STATIC_FILES

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def add_static_routes(router: APIRouter) -> None:
    """Add a route for each of `STATIC_FILES`. The files are read once, now.

    Parameters
    ----------
    router
        The application's router.
    """
    for path, filename in STATIC_FILES.items():
        router.add_api_route(
            path, _create_endpoint(filename), methods=["GET", "HEAD"], include_in_schema=False
        )


def _create_endpoint(filename: str) -> Callable[[], Response]:
    content = files("plyscope.service").joinpath("static", filename).read_bytes()
    headers = {"Content-Security-Policy": _CONTENT_SECURITY_POLICY}
    return lambda: Response(content, headers=headers, media_type=_MEDIA_TYPES[PurePath(filename).suffix])
