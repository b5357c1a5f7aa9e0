"""Routes that list, show and cancel jobs, and serve their result files."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from plyscope.core.schema import Record
from plyscope.service.api.auth import TICKET_LIFETIME_SECONDS, TicketSigner
from plyscope.service.api.openapi import describe_errors
from plyscope.service.api.routes.context import get_state
from plyscope.service.config import KINDS, Kind
from plyscope.service.errors import ApiError
from plyscope.service.storage.job import Job, JobQuery
from plyscope.service.storage.job_store import RESULT_DIRNAME

ResultFilename = Literal[
    "result.json", "report.html", "labels.tif", "particles.csv", "profiles.csv", "curves.csv"
]
_MEDIA_TYPES = {".json": "application/json", ".html": "text/html", ".tif": "image/tiff", ".csv": "text/csv"}
# A report's own policy forbids loading anything. The sandbox separates its origin from the page's API key.
_CONTENT_SECURITY_POLICY = "sandbox allow-scripts allow-modals; frame-ancestors 'self'"


class Ticket(Record):
    """A download ticket, and its lifetime."""

    ticket: str
    seconds: int


def add_job_routes(router: APIRouter, ticket_signer: TicketSigner) -> None:
    """Add the routes of the history and of single jobs.

    Parameters
    ----------
    router
        The application's router.
    ticket_signer
        Issues download tickets.
    """
    _add_list_route(router, None)
    for job_kind in KINDS:
        _add_list_route(router, job_kind)

    @router.get("/v1/{kind}/jobs/{id}", responses=describe_errors(404))
    def get_job(request: Request, kind: Kind, id: str) -> Job:
        """Return a job, with its current progress."""
        state = get_state(request)
        return state.scheduler.attach_progress(state.store.get_job(id, kind))

    @router.post("/v1/{kind}/jobs/{id}/cancel", responses=describe_errors(404, 409))
    def cancel_job(request: Request, kind: Kind, id: str) -> Job:
        """Cancel a queued or running job."""
        state = get_state(request)
        return state.scheduler.cancel_job(state.store.get_job(id, kind))

    @router.post("/v1/{kind}/jobs/{id}/ticket", responses=describe_errors(404))
    def issue_ticket(request: Request, kind: Kind, id: str) -> Ticket:
        """Issue a token that replaces the API key as `?ticket=` on this job's files, for browser links."""
        job = get_state(request).store.get_job(id, kind)
        return Ticket(ticket=ticket_signer.issue_ticket(job.id), seconds=TICKET_LIFETIME_SECONDS)

    file_content: dict[str, Any] = {media_type: {} for media_type in _MEDIA_TYPES.values()}

    @router.get(
        "/v1/{kind}/jobs/{id}/{file}",
        name="download",  # the operation id, which generated clients depend on
        response_class=Response,
        responses={200: {"content": file_content}, **describe_errors(404, 409)},
    )
    def download_file(request: Request, kind: Kind, id: str, file: ResultFilename) -> Response:
        """Return one of the files that the job lists. A `Range` header resumes a download."""
        store = get_state(request).store
        job = store.get_job(id, kind)
        if job.status != "done":
            raise ApiError(409, f"The job has no results: its status is {job.status}.")
        path = store.get_job_directory(job.id) / RESULT_DIRNAME / file
        if not path.is_file():
            raise ApiError(404, f"The job has no {file}.")
        return FileResponse(
            path,
            headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY},
            media_type=_MEDIA_TYPES[path.suffix],
            filename=file,
            content_disposition_type="inline" if path.suffix == ".html" else "attachment",
        )


def _add_list_route(router: APIRouter, kind: Kind | None) -> None:
    """Add the history of one kind of job, or of both if `kind` is None."""
    path, name = (f"/v1/{kind}/jobs", f"list_{kind}_jobs") if kind else ("/v1/jobs", "list_jobs")

    @router.get(path, name=name, responses=describe_errors(400))
    def list_jobs(request: Request, query: Annotated[JobQuery, Query()]) -> list[Job]:
        """List jobs, newest first."""
        state = get_state(request)
        return [state.scheduler.attach_progress(job) for job in state.store.list_jobs(kind, query)]
