"""The parts of the OpenAPI document that FastAPI cannot derive, since the routes stream their bodies."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from plyscope.core.schema import Record
from plyscope.service.api.request_body import FORM_MEDIA_TYPE, JSON_MEDIA_TYPE
from plyscope.service.config import Kind
from plyscope.service.request_settings import CONFIG_MODELS, get_field_names

type Schema = dict[str, Any]

_FILE_DESCRIPTIONS: dict[Kind, str] = {
    "ct": "A scan, or a zip file of one. Repeat the field for slices, or for a header and its .vol",
    "tape": "A table, a workbook or an instrument file. Its suffix determines the format",
}
_STATUS_DESCRIPTIONS = {
    400: "Invalid input",
    401: "The API key is missing or invalid",
    403: "Without an API key: a non-loopback host name, or a cross-origin request",
    404: "No such job or file",
    408: "The upload timed out",
    409: "Conflict with the job's status, or no model of this kind",
    412: "The scan has only one slice, and `Plyscope-Require-Volume` is true",
    413: "A limit is exceeded",
    415: "Unsupported content type or encoding",
    429: "The queue is full",
    507: "The disk is full",
}


class ErrorResponse(Record):
    """The body of every error response."""

    error: str


def describe_errors(*status_codes: int) -> dict[int | str, Schema]:
    """Describe the error responses of a route.

    Parameters
    ----------
    *status_codes
        The HTTP status codes.

    Returns
    -------
    dict
        The value for FastAPI's `responses`.
    """
    return {
        code: {"model": ErrorResponse, "description": _STATUS_DESCRIPTIONS[code]} for code in status_codes
    }


def describe_request_body(kind: Kind, json_model: type[BaseModel] | None = None) -> Schema:
    """Describe the body of an upload route.

    Parameters
    ----------
    kind
        The kind of request, which determines the form's fields.
    json_model
        The model of the JSON body, if the route accepts one besides the form.

    Returns
    -------
    dict
        The value for FastAPI's `openapi_extra`.
    """
    content = {JSON_MEDIA_TYPE: {"schema": json_model.model_json_schema()}} if json_model else {}
    content[FORM_MEDIA_TYPE] = {"schema": _build_form_schema(kind)}
    return {"requestBody": {"required": True, "content": content}}


def finalize_document(app: FastAPI, requires_api_key: bool) -> None:
    """Generate the cached OpenAPI document, and correct it in place.

    Parameters
    ----------
    app
        The application, with all its routes.
    requires_api_key
        Whether to declare bearer authentication.
    """
    document = app.openapi()
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)  # FastAPI's validation status, which is never sent
    if requires_api_key:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]


def _build_form_schema(kind: Kind) -> Schema:
    """Build the schema of a form, in which every value is text, as on the command line."""
    fields: Schema = {"file": {"type": "string", "format": "binary", "description": _FILE_DESCRIPTIONS[kind]}}
    for name in get_field_names(kind):
        fields[name] = {"type": "string", "description": CONFIG_MODELS[kind].model_fields[name].description}
    return {"type": "object", "properties": fields, "required": ["file"], "additionalProperties": False}
