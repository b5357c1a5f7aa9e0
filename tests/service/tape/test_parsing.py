import json

from plyscope.service.config import MAX_TAPE_POINTS, MAX_TAPE_PROFILES

PREDICT_ROUTE = "/v1/tape/predict"


def test_invalid_json_body_is_rejected(server, samples):
    profile = samples.heights_um[0]
    for body, status_code, expected_term in [
        (b"", 400, "not JSON"),
        (b"[" * 5000, 400, "not JSON"),
        ([profile], 400, "JSON object"),
        ({"heights_um": [profile]}, 400, "spacing_um: is required"),
        ({"heights_um": [profile], "spacing_um": True}, 400, "spacing_um"),
        ({"heights_um": profile, "spacing_um": 3}, 400, "valid list"),
        ({"heights_um": [], "spacing_um": 3}, 400, "list of profiles"),
        ({"heights_um": [["1", *profile]], "spacing_um": 3}, 400, "heights_um.0.0"),
        ({"heights_um": [[float("inf"), *profile]], "spacing_um": 3}, 400, "finite"),
        ({"heights_um": [profile[:50]], "spacing_um": 3}, 400, "too short"),
        ({"heights_um": [profile], "spacing_um": 30}, 400, "30 µm"),
        ({"heights_um": [profile], "spacing_um": 3, "limit": 1}, 400, "limit: unknown key"),
        ({"heights_um": [[]] * (MAX_TAPE_PROFILES + 1), "spacing_um": 3}, 413, "too many profiles"),
        (b'{"heights_um": [[' + b"0," * (2 * MAX_TAPE_POINTS), 413, "too many points"),
    ]:
        content = body if isinstance(body, bytes) else json.dumps(body)
        response = server.post(PREDICT_ROUTE, content=content, headers={"Content-Type": "application/json"})
        server.assert_rejected(response, status_code, expected_term)


def test_json_request_with_query_or_content_encoding_is_rejected(server):
    server.assert_rejected(server.post(f"{PREDICT_ROUTE}?max_travel=1um", json={}), 400, "query string")
    response = server.post(PREDICT_ROUTE, json={}, headers={"Content-Encoding": "gzip"})
    server.assert_rejected(response, 415, "Content-Encoding")


def test_invalid_profile_upload_is_rejected(server, samples):
    server.assert_rejected(server.post_form(PREDICT_ROUTE, ("a.csv", b"1\n2\n3\n4\n5\n")), 400, "a.csv: ")
    response = server.post_form(PREDICT_ROUTE, samples.profile_path, samples.scan_path)
    server.assert_rejected(response, 400, "several files")
