"""The outermost middleware, which every response passes through."""

import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plyscope.service.api.error_handlers import handle_exception
from plyscope.service.api.paths import HEALTH_PATHS
from plyscope.service.observability.logs import logger
from plyscope.service.observability.metrics import Metrics

_SUPPORTED_METHODS = ("GET", "HEAD", "POST")
_SECURITY_HEADERS = (
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
)


class ResponseMiddleware:
    """Converts exceptions to responses, adds the security headers, and logs and times each request.

    Parameters
    ----------
    app
        The next ASGI application.
    metrics
        Receives the latencies.
    """

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await self._handle_request(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    async def _handle_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time, status_code = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status_code
            if message["type"] == "http.response.start":
                status_code = message["status"]
                message["headers"] = [*message.get("headers", ()), *_SECURITY_HEADERS]
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            if not status_code:  # the FastAPI app sends its error response first, and then raises again
                response = await handle_exception(None, error)
                await response(scope, receive, send_with_headers)
        self._record_request(scope, status_code, time.perf_counter() - start_time)

    def _record_request(self, scope: Scope, status_code: int, duration_seconds: float) -> None:
        method = scope["method"] if scope["method"] in _SUPPORTED_METHODS else "OTHER"
        route = f"{method} {getattr(scope.get('route'), 'path', '') or 'other'}"
        self._metrics.request_seconds.labels(route, status_code).observe(duration_seconds)
        if status_code >= 400 or scope["path"] not in (*HEALTH_PATHS, "/metrics"):
            fields = {
                "route": route,
                "status": status_code,
                "ms": round(duration_seconds * 1e3, 1),
                "client": (scope.get("client") or [None])[0],
            }
            logger.info("request", extra=fields)
