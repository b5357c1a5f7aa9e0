"""The size limits of an uploaded scan."""

from plyscope.core.schema import Record
from plyscope.service.config import COMPRESSION_RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO
from plyscope.service.errors import format_bytes, make_size_limit_error


class UploadLimits(Record):
    """The configured limits, and the disk space that is available at the time of the upload."""

    max_bytes: int
    max_voxels: int
    available_bytes: int


def validate_compression_ratio(upload_name: str, decompressed_bytes: int, uploaded_bytes: int) -> None:
    """Reject a decompression bomb.

    Parameters
    ----------
    upload_name
        The name for the error message.
    decompressed_bytes
        The size that the archive or the scan's header declares.
    uploaded_bytes
        The size that was sent.

    Raises
    ------
    ApiError
        413, if `decompressed_bytes` exceeds both `COMPRESSION_RATIO_EXEMPT_BYTES` and
        `MAX_COMPRESSION_RATIO` times `uploaded_bytes`.
    """
    if decompressed_bytes > max(COMPRESSION_RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * uploaded_bytes):
        limit = f"{MAX_COMPRESSION_RATIO} times the uploaded size"
        raise make_size_limit_error(f"{upload_name} decompresses to", format_bytes(decompressed_bytes), limit)
