"""Request bodies: limits, malformed forms, and content that must not be interpreted."""

import pickle
import socket

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

PREDICT_ROUTE, CT_JOBS_ROUTE = "/v1/tape/predict", "/v1/ct/jobs"
FORM_HEADERS = {"Content-Type": "multipart/form-data; boundary=x"}
FILE_PART_HEADER = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.tif"\r\n\r\n'


def send_request_headers(server, route, content_length):
    """Return a connection to the test server on which the body is still to be sent."""
    connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=10)
    headers = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {FORM_HEADERS['Content-Type']}\r\n"
    connection.sendall(f"{headers}Content-Length: {content_length}\r\n\r\n".encode())
    return connection


@pytest.mark.parametrize(("route", "content_length"), [(CT_JOBS_ROUTE, 10**12), (PREDICT_ROUTE, 10**9)])
def test_excessive_content_length_is_rejected_before_body(server, route, content_length):
    with send_request_headers(server, route, content_length) as connection:
        assert connection.recv(100).split()[1] == b"413"


def test_size_limit_applies_to_chunked_body(authenticated_server):
    chunks = iter([FILE_PART_HEADER, *[bytes(100_000)] * 30])
    response = authenticated_server.post(CT_JOBS_ROUTE, content=chunks, headers=FORM_HEADERS)
    authenticated_server.assert_rejected(response, 413, "limit is 2 MB")


def test_interrupted_upload_is_discarded(server, samples):
    truncated_body = FILE_PART_HEADER + samples.scan_path.read_bytes()
    response = server.post(CT_JOBS_ROUTE, content=truncated_body, headers=FORM_HEADERS)
    server.assert_rejected(response, 400, "truncated")

    def list_staged_files():
        return list(server.scratch_directory.glob("tmp*/input/a.tif"))

    with send_request_headers(server, CT_JOBS_ROUTE, 10**7) as connection:
        connection.sendall(FILE_PART_HEADER + bytes(3_000_000))
        server.wait_until(list_staged_files)
    server.wait_until(lambda: not list(server.scratch_directory.glob("tmp*")))


@given(st.data())
def test_corrupted_form_gets_client_error(server, data):
    text_part = b'--x\r\nContent-Disposition: form-data; name="part"\r\n\r\nwing\r\n'
    body = bytearray(text_part + FILE_PART_HEADER + b"II*\r\n--x--")
    for _ in range(3):
        offset = data.draw(st.integers(0, len(body)))
        body[offset : offset + data.draw(st.integers(0, 3))] = data.draw(st.binary(max_size=3))
    assert 400 <= server.post(CT_JOBS_ROUTE, content=bytes(body), headers=FORM_HEADERS).status_code < 500


def test_urls_and_server_paths_are_not_opened(server, samples):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/scan.tif"
        for route, path in ((CT_JOBS_ROUTE, samples.scan_path), (PREDICT_ROUTE, samples.profile_path)):
            for reference in (url, str(path), path.as_uri()):
                server.assert_rejected(
                    server.post(route, files={"file": (None, reference)}), 400, "`file`", "URL"
                )
                assert server.post(route, json={"file": reference}).status_code in (400, 415)
                assert server.post(route, data={"file": reference}).status_code == 415
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    for response in (
        server.post_form(CT_JOBS_ROUTE, samples.scan_path, mask=str(samples.scan_path)),
        server.post_form(f"{CT_JOBS_ROUTE}?mask={samples.scan_path}", samples.scan_path),
    ):
        server.assert_rejected(response, 400, "unknown field 'mask'")


def test_uploads_are_not_unpickled(server, tmp_path):
    marker_path = tmp_path / "unpickled"

    class MarkerWriter:
        def __reduce__(self):
            return marker_path.touch, ()

    payload = pickle.dumps(MarkerWriter())
    headers = {"Content-Type": "application/vnd.bentoml+pickle"}
    for route in (CT_JOBS_ROUTE, PREDICT_ROUTE):
        assert server.post(route, content=payload, headers=headers).status_code == 415
        assert server.post_form(route, ("scan.npy", payload)).status_code == 400
    assert not marker_path.exists()
