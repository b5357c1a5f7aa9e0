"""Conversion of exceptions to JSON error responses."""

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from plyscope.core.errors import InputError, find_disk_full_cause
from plyscope.service.errors import (
    ApiError,
    format_input_error,
    make_disk_full_error,
    make_internal_error,
)
from plyscope.service.observability.logs import logger

_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "10"},
    507: {"Retry-After": "60"},
}


async def handle_exception(request: Request | None, error: Exception) -> JSONResponse:
    """Build the response for any exception. An unexpected one is logged, and gets status 500.

    Parameters
    ----------
    request
        Unused; part of Starlette's handler signature.
    error
        The exception.

    Returns
    -------
    JSONResponse
        ``{"error": message}``.
    """
    if isinstance(error, HTTPException):
        return JSONResponse({"error": f"{error.detail.rstrip('.')}."}, error.status_code, error.headers)
    api_error = _convert_to_api_error(error)
    headers = _HEADERS_BY_STATUS.get(api_error.status_code)
    return JSONResponse({"error": api_error.message}, api_error.status_code, headers)


async def handle_validation_error(request: Request, error: RequestValidationError) -> JSONResponse:
    """Build the response for invalid parameters, in place of FastAPI's 422.

    Parameters
    ----------
    request
        The request.
    error
        The validation errors. The first five are reported.

    Returns
    -------
    JSONResponse
        Status 404 for a path parameter, else 400.
    """
    details = error.errors()
    message = "; ".join(f"{str(detail['loc'][-1])[:40]}: {detail['msg']}" for detail in details[:5])
    status_code = 404 if details[0]["loc"][0] == "path" else 400
    return await handle_exception(request, ApiError(status_code, f"{message}."))


async def handle_http_exception(request: Request, error: HTTPException) -> JSONResponse:
    """Build the response for a routing error.

    Parameters
    ----------
    request
        The request.
    error
        The error.

    Returns
    -------
    JSONResponse
        With status 405, ``Allow`` lists the methods of all routes of the path, not only of the first.
    """
    if error.status_code == 405:
        routes = [route for route in request.app.routes if route.path == request.scope["route"].path]
        error.headers = {"Allow": ", ".join(sorted(method for route in routes for method in route.methods))}
    return await handle_exception(request, error)


def _convert_to_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if find_disk_full_cause(error):
        return make_disk_full_error()
    if isinstance(error, InputError):
        return ApiError(400, format_input_error(error))
    if isinstance(error, ClientDisconnect):
        return ApiError(400, "The client disconnected before the end of the request.")
    logger.error("request failed", exc_info=error)
    return make_internal_error()
