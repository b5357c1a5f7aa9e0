"""Routes that accept a scan or profiles for inspection."""

from pathlib import Path
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Header, Request, Response

from plyscope.core.errors import InputError
from plyscope.service.api.multipart import receive_form
from plyscope.service.api.openapi import describe_errors, describe_request_body
from plyscope.service.api.request_body import (
    FORM_MEDIA_TYPE,
    JSON_MEDIA_TYPE,
    get_media_type,
    stream_body,
    validate_content_length,
)
from plyscope.service.api.routes.context import get_state
from plyscope.service.config import MAX_TAPE_BYTES, Kind
from plyscope.service.errors import ApiError
from plyscope.service.request_settings import Settings, merge_settings
from plyscope.service.storage.job import Job
from plyscope.service.storage.job_store import INPUT_DIRNAME
from plyscope.service.tape.parsing import HeightsRequest
from plyscope.service.tape.predictor import MAX_SMALL_BODY_BYTES
from plyscope.tape.inference.results import Prediction

_UPLOAD_ERRORS = describe_errors(400, 408, 409, 413, 415, 429, 507)


def add_inspection_routes(router: APIRouter) -> None:
    """Add the routes that predict profiles and create jobs.

    Parameters
    ----------
    router
        The application's router.
    """

    @router.post(
        "/v1/tape/predict",
        response_model=Prediction,
        responses=_UPLOAD_ERRORS,
        openapi_extra=describe_request_body("tape", HeightsRequest),
    )
    async def predict_tape(request: Request) -> Response:
        """Return the class, descriptors, DIC and verdict of profiles in JSON or a file. Nothing is stored."""
        state = get_state(request)
        state.models.require_model("tape")
        media_type = get_media_type(request)
        if media_type == JSON_MEDIA_TYPE:
            content = await _predict_json(request)
        elif media_type == FORM_MEDIA_TYPE:
            async with state.predictor.reserve_large_request() as staging_directory:
                settings = await _receive_upload(request, "tape", staging_directory, is_persistent=False)
                content = await state.predictor.predict_file(staging_directory, settings)
        else:
            message = f"Send {JSON_MEDIA_TYPE}, or {FORM_MEDIA_TYPE} with the file in the field `file`."
            raise ApiError(415, message)
        return Response(content, media_type=JSON_MEDIA_TYPE)

    @router.post(
        "/v1/tape/jobs",
        status_code=201,
        responses=_UPLOAD_ERRORS,
        openapi_extra=describe_request_body("tape"),
    )
    async def submit_profiles(request: Request, response: Response) -> Job:
        """Inspect a profile file synchronously, and store the result and a report in the history."""
        state = get_state(request)
        state.models.require_model("tape")
        async with state.predictor.reserve_large_request() as staging_directory:
            settings = await _receive_upload(request, "tape", staging_directory)
            job = await state.predictor.create_job(staging_directory, settings, state.config.keep_scans)
        response.headers["Location"] = f"/v1/tape/jobs/{job.id}"
        return job

    @router.post(
        "/v1/ct/jobs",
        status_code=202,
        responses=_UPLOAD_ERRORS | describe_errors(412),
        openapi_extra=describe_request_body("ct"),
    )
    async def submit_scan(
        request: Request,
        response: Response,
        plyscope_require_volume: Annotated[bool, Header(description="reject a scan of one slice")] = False,
    ) -> Job:
        """Queue a scan. Once accepted, the job survives a crash or a restart."""
        state = get_state(request)
        state.models.require_model("ct")
        with state.scheduler.reserve_queue_slot():
            async with state.store.create_staging_directory() as staging_directory:
                settings = await _receive_upload(request, "ct", staging_directory)
                # Outside the shared pool: waiting behind a large zip file must not starve other routes.
                job = await to_thread.run_sync(
                    state.scheduler.submit_job,
                    staging_directory,
                    settings,
                    plyscope_require_volume,
                    limiter=CapacityLimiter(1),
                )
        response.headers["Location"] = f"/v1/ct/jobs/{job.id}"
        return job


async def _receive_upload(
    request: Request, kind: Kind, staging_directory: Path, *, is_persistent: bool = True
) -> Settings:
    """Receive a form, and return its settings merged with the defaults.

    A non-persistent upload may use the reserved disk space, so predictions continue while scans get 507.
    """
    state = get_state(request)
    settings = await receive_form(
        request,
        kind,
        staging_directory / INPUT_DIRNAME,
        state.config.upload_limits_bytes[kind],
        state.store.require_disk_space if is_persistent else lambda byte_count: None,
    )
    return merge_settings(state.defaults[kind], settings)


async def _predict_json(request: Request) -> bytes:
    """Predict a JSON body: a small one from memory, and a large or chunked one from a temporary file."""
    predictor = get_state(request).predictor
    if request.scope["query_string"]:
        raise InputError("a JSON request must have no query string", hint="Put the settings in the body")
    content_length = validate_content_length(request, MAX_TAPE_BYTES)
    if content_length <= MAX_SMALL_BODY_BYTES and "transfer-encoding" not in request.headers:
        body = b"".join([block async for block in stream_body(request, MAX_SMALL_BODY_BYTES)])
        return await predictor.predict_small_json(body)
    async with predictor.reserve_large_request() as staging_directory:
        body_path = staging_directory / "body"
        with body_path.open("wb") as file:
            async for block in stream_body(request, MAX_TAPE_BYTES):
                await to_thread.run_sync(file.write, block)
        return await predictor.predict_large_json(body_path)
