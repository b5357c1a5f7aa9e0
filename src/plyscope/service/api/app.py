"""The FastAPI application, which is mounted in the BentoML service behind `AuthMiddleware`."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from plyscope import __version__
from plyscope.service.api.auth import TicketSigner
from plyscope.service.api.error_handlers import (
    handle_exception,
    handle_http_exception,
    handle_validation_error,
)
from plyscope.service.api.openapi import describe_errors, finalize_document
from plyscope.service.api.routes.inspection import add_inspection_routes
from plyscope.service.api.routes.jobs import add_job_routes
from plyscope.service.api.routes.static_files import add_static_routes
from plyscope.service.api.routes.status import add_status_routes


def create_app(ticket_signer: TicketSigner, requires_api_key: bool) -> FastAPI:
    """Create the application with all its routes.

    Parameters
    ----------
    ticket_signer
        Issues download tickets.
    requires_api_key
        Whether the OpenAPI document declares authentication.

    Returns
    -------
    FastAPI
        The application. Set its ``state.service`` to a `ServiceState` before the first request.
    """
    app = FastAPI(
        title="plyscope",
        version=__version__,
        docs_url=None,  # these two pages load scripts from the internet
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            RequestValidationError: handle_validation_error,
            HTTPException: handle_http_exception,
            Exception: handle_exception,
        },
        responses=describe_errors(401 if requires_api_key else 403),
        generate_unique_id_function=lambda route: route.name,
    )
    add_inspection_routes(app.router)
    add_job_routes(app.router, ticket_signer)
    add_status_routes(app.router)
    add_static_routes(app.router)
    finalize_document(app, requires_api_key)
    return app
