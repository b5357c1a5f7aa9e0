"""An invalid scan gets a 4xx response that names the cause, and leaves no job and no file."""

import zipfile

import numpy as np
import tifffile

from plyscope.service.config import MAX_FILE_COUNT

CT_JOBS_ROUTE = "/v1/ct/jobs"


def test_invalid_scan_uploads_are_rejected(server, samples, create_zip, encode_array):
    scan = samples.scan_path.read_bytes()
    npy_scan, tiff_slice = (
        encode_array(np.save, samples.volume),
        encode_array(tifffile.imwrite, samples.volume[0]),
    )
    many_members = dict.fromkeys(map(str, range(MAX_FILE_COUNT + 1)), "")
    previous_job_ids = [job["id"] for job in server.get(CT_JOBS_ROUTE).json()]
    for files, fields, status_code, expected_terms in [
        ([("a.tif", b"")], {}, 400, ["a.tif: cannot be read"]),
        ([("a.tif", scan[: len(scan) // 2])], {}, 400, ["a.tif: ", "truncated"]),
        ([("a.doc", scan)], {}, 400, ["a.doc: ", " shape and dtype"]),  # field names, not flags
        ([("a.raw", b"123")], {"shape": "2x2x2", "dtype": "uint8"}, 400, ["a.raw: ", "3 bytes"]),
        ([("a.tif", scan)], {"voxel_size": "8.24"}, 400, ["voxel_size", "8.24", "unit"]),
        ([("a.tif", scan)], {"max_porosity": ["1", "2"]}, 400, ["max_porosity", "'1' and '2'"]),
        ([("a.tif", scan)], {"max_porosty": "1"}, 400, ["unknown field 'max_porosty'"]),
        ([("a.tif", scan)], {"max_fraction": "resin=1"}, 400, ["resin"]),
        ([("a.tif", scan)], {"part": "x" * 5000}, 413, ["4096 bytes"]),
        ([("a.tif", scan), ("a.tif", scan)], {}, 400, ["a.tif: ", "duplicate"]),
        ([("a1.tif", scan), ("a2.tif", scan)], {}, 400, ["a1.tif: ", "6 slices"]),
        ([("a.npy", npy_scan), ("b.tif", tiff_slice)], {}, 400, ["2 files: ", "b.tif", "one scan"]),
        ([("..", scan)], {}, 400, ["'..'", "file name"]),
        ([("a" * 300 + ".tif", scan)], {}, 400, ["file name", "240 bytes"]),
        ([("scan.zip", scan)], {}, 400, ["scan.zip: ", "zip archive"]),
        ([("scan.zip", create_zip({"notes.txt": "none"}))], {}, 400, ["scan.zip: ", "no scan"]),
        ([("scan.zip", create_zip({"a/1.tif": scan, "b/2.tif": scan}))], {}, 400, ["2 directories"]),
        ([("scan.zip", create_zip({"a.tif": scan}, zipfile.ZIP_BZIP2))], {}, 400, ["Deflate"]),
        ([("scan.zip", create_zip(many_members, zipfile.ZIP_STORED))], {}, 413, ["20,001 files"]),
    ]:
        server.assert_rejected(
            server.post_form(CT_JOBS_ROUTE, *files, **fields), status_code, *expected_terms
        )
    assert [job["id"] for job in server.get(CT_JOBS_ROUTE).json()] == previous_job_ids


def test_excessive_compression_ratio_is_rejected(server, create_zip, encode_array):
    actual_size, declared_size = (size.to_bytes(4, "little") for size in (1000, 2 * 10**9))
    archive = create_zip({"a.raw": bytes(1000)}).replace(actual_size, declared_size)
    server.assert_rejected(server.post_form(CT_JOBS_ROUTE, ("scan.zip", archive)), 413, "to 2 GB")

    blank_slice = encode_array(tifffile.imwrite, np.zeros((1024, 1024), np.uint8), compression="zlib")
    archive = create_zip({f"{z}.tif": blank_slice for z in range(500)})
    server.assert_rejected(server.post_form(CT_JOBS_ROUTE, ("scan.zip", archive)), 413, "to 524.3 MB")


def test_configured_size_limits_are_enforced(authenticated_server, create_zip, encode_array):
    server = authenticated_server
    scan = encode_array(tifffile.imwrite, np.zeros((20, 256, 256), np.uint8), compression="zlib")
    server.assert_rejected(server.post_form(CT_JOBS_ROUTE, ("a.tif", scan)), 413, "1,310,720 voxels")
    archive = create_zip({"a.raw": bytes(3_000_000)})
    server.assert_rejected(server.post_form(CT_JOBS_ROUTE, ("scan.zip", archive)), 413, "to 3 MB", "is 2 MB")


def test_zip_member_cannot_leave_job_directory(server, samples, create_zip):
    archive = create_zip({"../../../../out.tif": samples.scan_path.read_bytes()})
    assert server.inspect_scan(("scan.zip", archive))["source"] == "out.tif"
    assert not list(server.directory.glob("out.tif"))


def test_header_cannot_reference_server_file(server, samples, tmp_path):
    (private_path := tmp_path / "private.vol").write_bytes(samples.volume.tobytes())
    for reference in (private_path, "../" * 12 + str(private_path)):
        header = f"size = 128 128 6\ndatatype = unsigned integer\nbitsperelement = 8\nName = {reference}\n"
        response = server.post_form(CT_JOBS_ROUTE, ("scan.vgi", header.encode()))
        server.assert_rejected(response, 400, "scan.vgi: ", "private.vol")
