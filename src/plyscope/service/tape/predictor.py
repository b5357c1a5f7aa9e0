"""Tape predictions in two thread pools, so that small requests are batched and never wait for large ones."""

import asyncio
import shutil
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

from plyscope import tape
from plyscope.core.errors import InputError
from plyscope.service.clock import get_utc_now
from plyscope.service.errors import ApiError, format_input_error
from plyscope.service.model_cache import ModelCache
from plyscope.service.observability.logs import logger
from plyscope.service.observability.metrics import Metrics
from plyscope.service.request_settings import Settings
from plyscope.service.storage.job import Job
from plyscope.service.storage.job_store import INPUT_DIRNAME, RESULT_DIRNAME, JobStore
from plyscope.service.tape.parsing import PredictionInput, parse_json_body, read_uploaded_file
from plyscope.tape.config import PredictConfig
from plyscope.tape.datasets.dataset import UNKNOWN_CLASS
from plyscope.tape.inference.results import Prediction

MAX_SMALL_BODY_BYTES = 100_000
MAX_PENDING_SMALL_REQUESTS = 1024
MAX_PENDING_LARGE_REQUESTS = 64
MAX_BATCH_SIZE = 32
_LARGE_REQUEST_THREAD_COUNT = 2


class TapePredictor:
    """Runs tape predictions off the event loop. Call its coroutines from one event loop only.

    Parameters
    ----------
    store
        Provides staging directories, and stores jobs.
    models
        Provides the current tape model.
    metrics
        Receives the verdicts.
    defaults
        The service's defaults for tape requests.
    """

    def __init__(self, store: JobStore, models: ModelCache, metrics: Metrics, defaults: Settings) -> None:
        self._store, self._models, self._metrics = store, models, metrics
        self._json_defaults = {
            name: value for name, value in defaults.items() if name in PredictConfig.model_fields
        }
        self._small_executor = ThreadPoolExecutor(1, "small-requests")
        self._large_executor = ThreadPoolExecutor(_LARGE_REQUEST_THREAD_COUNT, "large-requests")
        self._small_requests: list[tuple[bytes, asyncio.Future[bytes | Exception]]] = []
        self._batch_task: asyncio.Task[None] | None = None
        self._large_request_count = 0
        self._report_lock = threading.Lock()  # matplotlib's style is global

    def close(self) -> None:
        """Wait for the running predictions, and cancel the pending ones."""
        for executor in (self._small_executor, self._large_executor):
            executor.shutdown(cancel_futures=True)

    async def predict_small_json(self, body: bytes) -> bytes:
        """Batch up to `MAX_BATCH_SIZE` queued requests per forward pass, with no batching delay.

        Parameters
        ----------
        body
            A `HeightsRequest` as JSON, of at most `MAX_SMALL_BODY_BYTES`.

        Returns
        -------
        bytes
            The `Prediction` as JSON.

        Raises
        ------
        ApiError
            429, if `MAX_PENDING_SMALL_REQUESTS` are already queued.
        """
        if len(self._small_requests) >= MAX_PENDING_SMALL_REQUESTS:
            raise _make_overload_error(MAX_PENDING_SMALL_REQUESTS)
        future: asyncio.Future[bytes | Exception] = asyncio.get_running_loop().create_future()
        self._small_requests.append((body, future))
        if self._batch_task is None or self._batch_task.done():
            self._batch_task = asyncio.create_task(self._run_batches())
        outcome = await future
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    @asynccontextmanager
    async def reserve_large_request(self) -> AsyncIterator[Path]:
        """Count one large request as pending for the duration of the block.

        Yields
        ------
        Path
            A staging directory, which holds the body until a thread is free.

        Raises
        ------
        ApiError
            429 if `MAX_PENDING_LARGE_REQUESTS` are pending, and 400 if the block raises `InputError`.
        """
        if self._large_request_count >= MAX_PENDING_LARGE_REQUESTS:
            raise _make_overload_error(MAX_PENDING_LARGE_REQUESTS)
        self._large_request_count += 1
        try:
            async with self._store.create_staging_directory() as staging_directory:
                try:
                    yield staging_directory
                except InputError as error:
                    raise ApiError(
                        400, format_input_error(error, staging_directory / INPUT_DIRNAME)
                    ) from error
        finally:
            self._large_request_count -= 1

    async def predict_large_json(self, body_path: Path) -> bytes:
        """Predict a JSON body of any permitted size, without batching.

        Parameters
        ----------
        body_path
            A file with a `HeightsRequest` as JSON.

        Returns
        -------
        bytes
            The `Prediction` as JSON.
        """
        return await self._run_large_request(
            lambda: self._predict_as_json(self._parse_body(body_path.read_bytes()))
        )

    async def predict_file(self, staging_directory: Path, settings: Settings) -> bytes:
        """Predict an uploaded profile file.

        Parameters
        ----------
        staging_directory
            From `reserve_large_request`, with the file in ``input/``.
        settings
            The request's settings.

        Returns
        -------
        bytes
            The `Prediction` as JSON.
        """
        return await self._run_large_request(
            lambda: self._predict_as_json(read_uploaded_file(staging_directory / INPUT_DIRNAME, settings))
        )

    async def create_job(self, staging_directory: Path, settings: Settings, keep_input: bool) -> Job:
        """Predict an uploaded profile file, and store the result files as a finished job.

        Parameters
        ----------
        staging_directory
            From `reserve_large_request`, with the file in ``input/``. It becomes the job's directory.
        settings
            The request's settings.
        keep_input
            Whether to keep the uploaded file.

        Returns
        -------
        Job
            The stored job, with the status ``done``.
        """
        return await self._run_large_request(lambda: self._run_job(staging_directory, settings, keep_input))

    async def _run_large_request[T](self, function: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._large_executor.submit(function))

    async def _run_batches(self) -> None:
        while batch := self._small_requests[:MAX_BATCH_SIZE]:
            del self._small_requests[:MAX_BATCH_SIZE]
            bodies = [body for body, _ in batch]
            outcomes = await asyncio.wrap_future(self._small_executor.submit(self._process_batch, bodies))
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if not future.done():
                    future.set_result(outcome)

    def _process_batch(self, bodies: list[bytes]) -> list[bytes | Exception]:
        """Return the response or the exception of each body."""
        parse_outcomes = [_capture_exception(self._parse_body, body) for body in bodies]
        inputs = [outcome for outcome in parse_outcomes if not isinstance(outcome, Exception)]
        batch_outcome = _capture_exception(self._predict_batch_as_json, inputs)
        # If the batch fails, its requests run separately, so that an invalid one cannot fail the others.
        separate_outcomes = (_capture_exception(self._predict_as_json, arguments) for arguments in inputs)
        responses = separate_outcomes if isinstance(batch_outcome, Exception) else iter(batch_outcome)
        return [outcome if isinstance(outcome, Exception) else next(responses) for outcome in parse_outcomes]

    def _parse_body(self, body: bytes) -> PredictionInput:
        return parse_json_body(body, self._json_defaults)

    def _record_metrics(self, prediction: Prediction) -> None:
        self._metrics.record_specimen(
            "tape", prediction.specimen.verdict, _is_out_of_distribution(prediction)
        )

    def _predict_specimen(self, arguments: PredictionInput) -> Prediction:
        prediction = tape.predict(self._models["tape"].model, *arguments)
        self._record_metrics(prediction)
        return prediction

    def _predict_as_json(self, arguments: PredictionInput) -> bytes:
        return _serialize_prediction(self._predict_specimen(arguments))

    def _predict_batch_as_json(self, inputs: list[PredictionInput]) -> list[bytes]:
        predictions = tape.predict_many(self._models["tape"].model, inputs)
        for prediction in predictions:
            self._record_metrics(prediction)
        return [_serialize_prediction(prediction) for prediction in predictions]

    def _run_job(self, staging_directory: Path, settings: Settings, keep_input: bool) -> Job:
        start_time = get_utc_now()
        input_directory, result_directory = (
            staging_directory / INPUT_DIRNAME,
            staging_directory / RESULT_DIRNAME,
        )
        profiles, config = arguments = read_uploaded_file(input_directory, settings)
        prediction = self._predict_specimen(arguments)
        with self._report_lock:
            tape.write_prediction(result_directory, prediction, profiles)
        if not keep_input:
            shutil.rmtree(input_directory)
        job = Job(
            kind="tape",
            status="done",
            progress=1,
            name=str(profiles.source),
            source=str(profiles.source),
            part=config.part,
            batch=config.batch,
            settings=settings,
            created=start_time,
            started=start_time,
            finished=get_utc_now(),
            attempts=1,
            model=prediction.model,
            verdict=prediction.specimen.verdict,
            reasons=prediction.specimen.reasons,
            reason_codes=prediction.specimen.reason_codes,
            out_of_distribution=_is_out_of_distribution(prediction),
            tape_class=prediction.specimen.tape_class,
            files=sorted(file.name for file in result_directory.iterdir()),
        )
        self._store.add_job(job, staging_directory)
        logger.info("job ended", extra={"job": job.id, "status": job.status, "verdict": job.verdict})
        return job


def _is_out_of_distribution(prediction: Prediction) -> bool:
    return prediction.specimen.tape_class == UNKNOWN_CLASS


def _serialize_prediction(prediction: Prediction) -> bytes:
    return prediction.__pydantic_serializer__.to_json(prediction)


def _capture_exception[ArgumentT, ResultT](
    function: Callable[[ArgumentT], ResultT], argument: ArgumentT
) -> ResultT | Exception:
    """Return the function's result, or its exception unchanged, for the request's handler to raise."""
    try:
        return function(argument)
    except Exception as error:
        return error


def _make_overload_error(limit: int) -> ApiError:
    return ApiError(429, f"Too many profile requests are pending; the limit is {limit:,}. Retry later.")
