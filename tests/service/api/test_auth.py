import asyncio

import pytest

from plyscope.service.api.auth import AuthMiddleware, TicketSigner
from plyscope.service.api.middleware import ResponseMiddleware
from plyscope.service.observability.metrics import Metrics


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Host": "localhost:3000", "Origin": "http://localhost:3000"}, 200),
        ({"Host": "[::1]:3000"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.test"}, 403),
        ({"Host": "localhost.rebound.test", "Origin": "http://localhost.rebound.test"}, 403),
        ({"Host": "127.0.0.1.rebound.test"}, 403),
        ({"Origin": "https://other.test"}, 403),
        ({"Host": "localhost:3000", "Origin": "http://localhost:5000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_server_without_key_allows_only_same_origin_loopback_requests(server, headers, expected_status):
    response = server.get("/v1/jobs", headers=headers)
    assert response.status_code == expected_status
    assert "access-control-allow-origin" not in response.headers


def test_server_without_key_rejects_non_loopback_socket():
    """`bentoml serve --host` can bind one. The request is built in memory, and no socket is opened."""
    app = ResponseMiddleware(AuthMiddleware(None, api_key=None, ticket_signer=TicketSigner()), Metrics())
    scope = {"type": "http", "method": "GET", "path": "/v1/jobs", "headers": [(b"host", b"localhost")]}
    messages = []

    async def send(message):
        messages.append(message)

    asyncio.run(app(scope | {"server": ("192.0.2.1", 3000)}, None, send))
    assert messages[0]["status"] == 403


def test_cross_site_navigation_to_page_is_allowed(server):
    assert server.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).is_success


def test_api_key_is_required_except_for_health_checks_and_page(authenticated_server):
    server, api_key = authenticated_server, authenticated_server.api_key
    routes = server.get("/openapi.json").json()["paths"]
    protected_routes = [(method, path) for path, methods in routes.items() for method in methods]
    protected_routes += [
        ("get", path) for path in ("/openapi.json", "/schema.json", "/readyz/x", "//v1/jobs", "/missing")
    ]
    assert len(protected_routes) > 15
    for credentials in ("", "Bearer", f"Bearer {api_key[:-1]}", f"Basic {api_key}", "Bearer é".encode()):
        for method, path in protected_routes:
            response = server.client.request(
                method, server.url + path, headers={"Authorization": credentials}
            )
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path
            assert response.headers["cache-control"] == "no-store"
    for path in ("/", "/page.js", "/livez", "/healthz", "/readyz"):
        assert server.get(path, headers={"Authorization": ""}).is_success
    assert server.get("/v1/models", headers={"Host": "qc.plant.test"}).is_success


def test_ticket_grants_access_only_to_files_of_its_job(authenticated_server, samples):
    server = authenticated_server
    job_url, other_job_url = (
        server.post_form("/v1/tape/jobs", samples.profile_path).headers["location"] for _ in range(2)
    )
    ticket = server.post(f"{job_url}/ticket").json()["ticket"]

    def get_status(path, method="GET", ticket=ticket):
        response = server.client.request(
            method, path, params={"ticket": ticket}, headers={"Authorization": ""}
        )
        return response.status_code

    assert get_status(f"{job_url}/report.html") == 200
    for path in (f"{other_job_url}/report.html", job_url, "/v1/jobs"):
        assert get_status(path) == 401
    assert get_status(f"{job_url}/ticket", "POST") == 401
    for invalid_ticket in ("", "é.é", f"9{ticket}"):
        assert get_status(f"{job_url}/report.html", ticket=invalid_ticket) == 401


def test_expired_ticket_is_invalid():
    signer = TicketSigner()
    assert signer.verify_ticket(signer.issue_ticket("job"), "job")
    assert not signer.verify_ticket(signer.issue_ticket("job", lifetime_seconds=-1), "job")
