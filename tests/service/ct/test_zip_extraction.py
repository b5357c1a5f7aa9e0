import io
import random
import zipfile
from collections import Counter

import pytest

from plyscope.core.errors import InputError
from plyscope.service.ct import zip_extraction
from plyscope.service.ct.upload_limits import UploadLimits
from plyscope.service.errors import ApiError

LIMITS = UploadLimits(max_bytes=10**6, max_voxels=10**6, available_bytes=10**6)


def extract_bytes(content, directory):
    directory.mkdir(exist_ok=True)
    (directory / "upload").write_bytes(content)
    zip_extraction.extract_scan(directory / "upload", directory, "scan.zip", LIMITS)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_corrupted_archive_raises_only_client_errors(create_zip, tmp_path, compression):
    archive = create_zip({"scan/é1.tif": bytes(range(40)) * 2, "scan/é2.tif": b"abc" * 20}, compression)
    rng, outcomes = random.Random(0), Counter()
    for index in range(400):
        content = bytearray(archive[: rng.randrange(len(archive))] if index % 10 == 0 else archive)
        for offset in rng.sample(range(len(content)), min(2, len(content))):
            content[offset] = rng.randrange(256)
        try:
            extract_bytes(content, tmp_path / str(index))
        except (InputError, ApiError) as error:
            outcomes[type(error)] += 1
    assert outcomes[InputError] > 100


def test_encrypted_archive_is_rejected(create_zip, tmp_path):
    content = bytearray(create_zip({"a.tif": b"data"}))
    content[content.index(b"PK\x01\x02") + 8] |= 1  # the flags of the central directory's entry
    with pytest.raises(InputError, match="encrypted") as raised:
        extract_bytes(content, tmp_path)
    assert raised.value.source == "scan.zip"


@pytest.mark.parametrize("error_type", [ValueError, OSError, MemoryError])
def test_write_error_is_not_reported_as_damaged_archive(create_zip, tmp_path, monkeypatch, error_type):
    class FailingFile(io.BytesIO):
        def write(self, block):
            raise error_type

    monkeypatch.setattr(zip_extraction, "create_upload_file", lambda path: FailingFile())
    with pytest.raises(error_type) as raised:
        extract_bytes(create_zip({"a.tif": b"data"}), tmp_path)
    assert raised.type is error_type
