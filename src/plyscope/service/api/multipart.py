"""Streaming multipart parsing. Files are written directly to the directory in which they are used."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from anyio import to_thread
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.requests import Request

from plyscope.core.errors import InputError
from plyscope.service.api.request_body import (
    FORM_MEDIA_TYPE,
    get_media_type,
    stream_body,
    validate_content_length,
)
from plyscope.service.config import MAX_FIELD_BYTES, MAX_FIELD_COUNT, MAX_FILE_COUNT, Kind
from plyscope.service.errors import ApiError, make_size_limit_error
from plyscope.service.request_settings import Settings, parse_settings
from plyscope.service.storage.filenames import create_upload_file, sanitize_filename

if TYPE_CHECKING:
    from python_multipart.multipart import MultipartCallbacks

_IDENTITY_ENCODINGS = (b"binary", b"8bit", b"7bit")
_FILE_FIELD_USAGE = "the file in the field `file`, as `curl -F file=@NAME` does"


async def receive_form(
    request: Request, kind: Kind, directory: Path, max_bytes: int, require_disk_space: Callable[[int], None]
) -> Settings:
    """Receive a form with at least one file.

    Parameters
    ----------
    request
        The request.
    kind
        The kind of request, which determines the valid fields.
    directory
        Where the files are written.
    max_bytes
        The limit on the size of the body.
    require_disk_space
        Called with a number of bytes before they are written. It raises to abort the upload.

    Returns
    -------
    dict
        The settings in the form and in the query string.

    Raises
    ------
    InputError
        If the form is malformed or has no file, or a field is invalid.
    ApiError
        If the content type is not supported, or a limit is exceeded.
    """
    boundary = parse_options_header(request.headers.get("content-type"))[1].get(b"boundary")
    if get_media_type(request) != FORM_MEDIA_TYPE or not boundary:
        raise ApiError(415, f"Send {FORM_MEDIA_TYPE} with {_FILE_FIELD_USAGE}.")
    await to_thread.run_sync(require_disk_space, validate_content_length(request, max_bytes))
    receiver = _FormReceiver(kind, directory, request.query_params.multi_items())
    try:
        parser = MultipartParser(boundary, receiver.get_callbacks())

        def write_block(block: bytes) -> None:
            require_disk_space(len(block))  # concurrent uploads fill the same disk
            parser.write(block)

        async for block in stream_body(request, max_bytes):
            await to_thread.run_sync(write_block, block)
    except FormParserError:
        raise InputError(f"the body is not valid {FORM_MEDIA_TYPE}") from None
    finally:
        receiver.close_file()
    if not receiver.is_complete:
        raise InputError("the upload is truncated before its closing boundary", hint="Send it again")
    if not receiver.file_count:
        raise InputError("the form has no file", hint=f"Send {_FILE_FIELD_USAGE}")
    return receiver.settings


class _FormReceiver:
    """Handles the parser's events. Each field is validated as it ends, to abort a long upload early."""

    def __init__(self, kind: Kind, directory: Path, fields: list[tuple[str, str]]) -> None:
        self.settings = parse_settings(kind, fields)
        self.file_count, self.is_complete = 0, False
        self._kind, self._directory, self._fields = kind, directory, fields
        self._file: BinaryIO | None = None
        self._header_name, self._header_value, self._field_value = bytearray(), bytearray(), bytearray()
        self._disposition: dict[bytes, bytes] = {}

    def get_callbacks(self) -> MultipartCallbacks:
        """Return the event handlers for `MultipartParser`."""
        return {
            "on_header_field": lambda data, start, end: self._header_name.extend(data[start:end]),
            "on_header_value": lambda data, start, end: self._header_value.extend(data[start:end]),
            "on_header_end": self._end_header,
            "on_headers_finished": self._begin_part,
            "on_part_data": self._write_part_data,
            "on_part_end": self._end_part,
            "on_end": lambda: setattr(self, "is_complete", True),
        }

    def close_file(self) -> None:
        """Close the file that is being written, if any."""
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def _end_header(self) -> None:
        name, value = self._header_name.lower(), bytes(self._header_value)
        if name == b"content-disposition":
            self._disposition = parse_options_header(value)[1]
        elif name == b"content-transfer-encoding" and value.lower() not in _IDENTITY_ENCODINGS:
            raise ApiError(415, "Content-Transfer-Encoding is not supported. Send the parts unencoded.")
        self._header_name.clear()
        self._header_value.clear()

    def _begin_part(self) -> None:
        if self._disposition.get(b"name") != b"file":
            if len(self._fields) >= MAX_FIELD_COUNT:
                raise ApiError(413, f"The form has more than {MAX_FIELD_COUNT} fields.")
            return
        if not self._disposition.get(b"filename"):
            hint = "Upload the file's content with its name: this service opens no path and no URL"
            raise InputError("the field `file` is text, or has no file name", hint=hint)
        self.file_count += 1
        if self._kind == "tape" and self.file_count > 1:
            raise InputError("the form has several files", hint="Send one profile file per request")
        if self.file_count > MAX_FILE_COUNT:
            raise make_size_limit_error("The form has", "too many files", f"{MAX_FILE_COUNT:,}")
        filename = sanitize_filename(self._disposition[b"filename"].decode(errors="replace"))
        self._file = create_upload_file(self._directory / filename)

    def _write_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._file is not None:
            self._file.write(memoryview(data)[start:end])
        elif len(self._field_value) + end - start > MAX_FIELD_BYTES:
            message = f"A field has more than {MAX_FIELD_BYTES} bytes. Send files in the field `file`."
            raise ApiError(413, message)
        else:
            self._field_value += data[start:end]

    def _end_part(self) -> None:
        if self._file is None:
            name = self._disposition.get(b"name", b"").decode(errors="replace")
            try:
                self._fields.append((name, self._field_value.decode()))
            except UnicodeDecodeError:
                raise InputError(f"the field {name[:40]!r} is not UTF-8 text") from None
            self.settings = parse_settings(self._kind, self._fields)
        self.close_file()
        self._field_value.clear()
        self._disposition = {}
