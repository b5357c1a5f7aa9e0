"""Routes that describe the service: its models, settings and metrics."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import Field

from plyscope.core.schema import Record
from plyscope.service.api.routes.context import get_state
from plyscope.service.config import Kind
from plyscope.service.ct.upload_validation import UPLOAD_SUFFIXES
from plyscope.service.model_cache import ServedModel
from plyscope.service.request_settings import CONFIG_MODELS, Settings


class Models(Record):
    """The model of each kind, or null if there is none."""

    ct: ServedModel | None
    tape: ServedModel | None


class ServiceSettings(Record):
    """The limits and defaults that apply to requests."""

    max_upload_bytes: dict[Kind, int]
    defaults: Settings
    scan_suffixes: list[str] = Field(description="the suffixes of the files of a CT upload")


def add_status_routes(router: APIRouter) -> None:
    """Add the routes of the models, the settings and the metrics.

    Parameters
    ----------
    router
        The application's router.
    """

    @router.get("/v1/models")
    async def get_models(request: Request) -> Models:
        """Return the models in use."""
        models = get_state(request).models
        return Models(ct=models.describe_model("ct"), tape=models.describe_model("tape"))

    @router.get("/v1/settings")
    async def get_settings(request: Request) -> ServiceSettings:
        """Return the size limits, and the values of the fields that a request omits."""
        state = get_state(request)
        defaults: Settings = {}
        for kind, config_model in CONFIG_MODELS.items():
            builtin_defaults = config_model().model_dump(mode="json")
            defaults |= {name: str(value) for name, value in builtin_defaults.items() if value}
            defaults |= state.defaults[kind]
        return ServiceSettings(
            max_upload_bytes=state.config.upload_limits_bytes,
            defaults=defaults,
            scan_suffixes=list(UPLOAD_SUFFIXES),
        )

    @router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def get_metrics(request: Request) -> Response:
        """Return the metrics in the Prometheus text format."""
        return Response(generate_latest(get_state(request).metrics.registry), media_type=CONTENT_TYPE_LATEST)
