"""The BentoML service. `plyscope serve` runs it in one process, and `bentoml serve` under a supervisor."""

from typing import Any

import attrs
import bentoml
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware

from plyscope.service.api.app import create_app
from plyscope.service.api.auth import AuthMiddleware, TicketSigner
from plyscope.service.api.error_handlers import handle_exception
from plyscope.service.api.middleware import ResponseMiddleware
from plyscope.service.config import ServeConfig, read_api_key
from plyscope.service.model_cache import MODEL_LOADERS, find_model_directories
from plyscope.service.observability.logs import configure_logging, logger
from plyscope.service.observability.metrics import Metrics
from plyscope.service.state import ServiceState


@attrs.define(eq=False)
class _RestrictedService(bentoml.Service):  # type: ignore[misc]
    def to_asgi(self, is_main: bool = True) -> Any:
        """Build BentoML's app without its web page, and with our middleware in place of its own.

        The page loads a tracker. The timeout middleware would abort long uploads, and keeps a timer per
        request until it expires. The metrics and the access log record arbitrary client-supplied paths.
        """
        app = super().to_asgi(is_main=False)
        app.user_middleware = [Middleware(middleware, **options) for middleware, options in self.middlewares]
        app.router.redirect_slashes = False
        app.add_exception_handler(HTTPException, handle_exception)
        return app


def build_service(config: ServeConfig, state: ServiceState | None = None) -> Any:
    """Build the BentoML service.

    Parameters
    ----------
    config
        The service's settings.
    state
        The state to serve. By default, the service creates one each time that it starts.

    Returns
    -------
    bentoml.Service
        The service, which closes its state on shutdown.
    """
    api_key, ticket_signer = read_api_key(), TicketSigner()
    metrics = state.metrics if state else Metrics()
    app = create_app(ticket_signer, requires_api_key=api_key is not None)

    class Plyscope:
        """Quality control of composite prepreg, from CT scans and tape roughness profiles."""

        def __init__(self) -> None:
            configure_logging()
            self.state = app.state.service = state or ServiceState(config, metrics)

        @bentoml.on_deployment  # type: ignore[untyped-decorator]
        def validate_models() -> None:
            """Fail in the supervisor, which would keep restarting a worker whose bundle is corrupt."""
            for kind, directory in find_model_directories(config).items():
                MODEL_LOADERS[kind](directory)

        def __is_alive__(self) -> bool:
            return self.state.is_healthy()

        __is_ready__ = __is_alive__

        @bentoml.on_shutdown  # type: ignore[untyped-decorator]
        def close_state(self) -> None:
            """Stop the workers, and release the jobs directory."""
            self.state.close()
            logger.info("stopped")

    service = bentoml.service(
        name="plyscope",
        service_class=_RestrictedService,
        workers=1,
        metrics={"enabled": False},
        http={"host": config.host} | ({"port": config.port} if config.port else {}),
    )(Plyscope)
    service.mount_asgi_app(app)
    service.add_asgi_middleware(ResponseMiddleware, metrics=metrics)  # the first is the outermost
    service.add_asgi_middleware(AuthMiddleware, api_key=api_key, ticket_signer=ticket_signer)
    return service
