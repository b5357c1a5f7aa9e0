"""Streaming request bodies, within limits on size and idle time."""

import asyncio
from collections.abc import AsyncIterator

from starlette.requests import Request

from plyscope.service.config import UPLOAD_IDLE_TIMEOUT_SECONDS
from plyscope.service.errors import ApiError, format_bytes, make_size_limit_error

JSON_MEDIA_TYPE = "application/json"
FORM_MEDIA_TYPE = "multipart/form-data"
_BLOCK_BYTES = 2**20


def get_media_type(request: Request) -> str:
    """Return the media type of a request's body.

    Parameters
    ----------
    request
        The request.

    Returns
    -------
    str
        Its Content-Type in lower case, without parameters; empty if it has none.
    """
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def validate_content_length(request: Request, max_bytes: int) -> int:
    """Check the declared size of a body before any of it is read.

    Parameters
    ----------
    request
        The request.
    max_bytes
        The size limit.

    Returns
    -------
    int
        The Content-Length, or 0 if there is none.

    Raises
    ------
    ApiError
        413, if it exceeds `max_bytes`.
    """
    content_length = int(request.headers.get("content-length", 0))
    if content_length > max_bytes:
        raise make_size_limit_error("The request has", format_bytes(content_length), format_bytes(max_bytes))
    return content_length


async def stream_body(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    """Read a request's body.

    Parameters
    ----------
    request
        The request.
    max_bytes
        The size limit, which also applies without a Content-Length.

    Yields
    ------
    bytes
        Blocks of about 1 MiB. The last may be empty.

    Raises
    ------
    ApiError
        413 if the body exceeds `max_bytes`, and 408 after `UPLOAD_IDLE_TIMEOUT_SECONDS` without data.
    """
    validate_content_length(request, max_bytes)
    chunks, block, received_bytes = request.stream(), bytearray(), 0
    while True:
        try:
            async with asyncio.timeout(UPLOAD_IDLE_TIMEOUT_SECONDS):
                chunk = await anext(chunks, None)
        except TimeoutError:
            message = (
                f"The upload timed out after {UPLOAD_IDLE_TIMEOUT_SECONDS} s without data. Send it again."
            )
            raise ApiError(408, message) from None
        if chunk is None:
            break
        received_bytes += len(chunk)
        if received_bytes > max_bytes:
            limit = format_bytes(max_bytes)
            raise make_size_limit_error("The request has", f"over {limit}", limit)
        block += chunk
        if len(block) >= _BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block)
