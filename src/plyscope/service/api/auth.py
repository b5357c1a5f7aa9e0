"""Access control: the API key, download tickets, and the same-origin checks of a service without a key."""

import hashlib
import hmac
import ipaddress
import re
import secrets
import time
from functools import lru_cache

from starlette.datastructures import Headers, QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from plyscope.service.api.paths import HEALTH_PATHS, STATIC_FILES
from plyscope.service.config import API_KEY_ENV_VAR
from plyscope.service.errors import ApiError

TICKET_LIFETIME_SECONDS = 300
_JOB_FILE_PATTERN = re.compile(r"/v1/(?:ct|tape)/jobs/(?P<job_id>\w+)/[a-z]+\.[a-z]+")
_HOST_HEADER_PATTERN = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:]+))(?::\d+)?")


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    """Test whether a host is loopback, without a DNS lookup, whose result the name's owner controls.

    Parameters
    ----------
    host
        A host name or an IP address.

    Returns
    -------
    bool
        True for ``localhost`` and for loopback addresses.

    Examples
    --------
    >>> is_loopback("::1"), is_loopback("localhost.example")
    (True, False)
    """
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class TicketSigner:
    """Signs short-lived tokens for a job's files: browsers cannot add a header to a download or a frame."""

    def __init__(self) -> None:
        self._secret = secrets.token_bytes(32)

    def issue_ticket(self, job_id: str, lifetime_seconds: int = TICKET_LIFETIME_SECONDS) -> str:
        """Create a ticket.

        Parameters
        ----------
        job_id
            The job whose files the ticket grants access to.
        lifetime_seconds
            The time until it expires.

        Returns
        -------
        str
            The expiry as a Unix time, a dot, and the signature.
        """
        return self._sign_ticket(job_id, str(int(time.time()) + lifetime_seconds))

    def verify_ticket(self, ticket: str, job_id: str) -> bool:
        """Verify a ticket.

        Parameters
        ----------
        ticket
            The client-supplied text.
        job_id
            The job whose file is requested.

        Returns
        -------
        bool
            True if this signer issued `ticket` for `job_id`, and it has not expired.
        """
        expiry = ticket.partition(".")[0]
        is_authentic = hmac.compare_digest(ticket.encode(), self._sign_ticket(job_id, expiry).encode())
        return is_authentic and time.time() < int(expiry)

    def _sign_ticket(self, job_id: str, expiry: str) -> str:
        signature = hmac.new(self._secret, f"{job_id} {expiry}".encode(), hashlib.sha256).hexdigest()
        return f"{expiry}.{signature}"


class AuthMiddleware:
    """Raises `ApiError` for a request that is unauthorized (401, 403) or has an encoded body (415).

    Parameters
    ----------
    app
        The next ASGI application.
    api_key
        The bearer token that clients must send. If None, only same-origin requests on loopback are allowed.
    ticket_signer
        Verifies the tickets that replace the key on downloads.
    """

    def __init__(self, app: ASGIApp, api_key: str | None, ticket_signer: TicketSigner) -> None:
        self._app, self._api_key, self._ticket_signer = app, api_key, ticket_signer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            self._authorize_request(scope)
        await self._app(scope, receive, send)

    def _authorize_request(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        is_public = scope["path"] in STATIC_FILES or scope["path"] in HEALTH_PATHS
        if self._api_key is None:
            _require_loopback(scope, headers)
            _require_same_origin(scope, headers, is_public)
        elif not (is_public or _has_api_key(headers, self._api_key) or self._has_valid_ticket(scope)):
            raise ApiError(401, "The API key is missing or invalid. Send it as `Authorization: Bearer KEY`.")
        if headers.get("content-encoding", "identity").lower() != "identity":
            message = (
                "Content-Encoding is not supported. Send the body uncompressed, or a scan as a zip file."
            )
            raise ApiError(415, message)

    def _has_valid_ticket(self, scope: Scope) -> bool:
        match = _JOB_FILE_PATTERN.fullmatch(scope["path"])
        if scope["method"] != "GET" or match is None:
            return False
        ticket = QueryParams(scope["query_string"]).get("ticket", "")
        return self._ticket_signer.verify_ticket(ticket, match["job_id"])


def _has_api_key(headers: Headers, api_key: str) -> bool:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), api_key.encode())


def _require_loopback(scope: Scope, headers: Headers) -> None:
    """Reject requests from the network, and from pages that use DNS rebinding."""
    match = _HOST_HEADER_PATTERN.fullmatch(headers.get("host", ""))
    # `bentoml serve --host` bypasses the check at start-up, so the socket's address is checked too.
    socket_host = (scope.get("server") or [""])[0]
    if not (match and is_loopback(match["ipv6"] or match["name"]) and is_loopback(socket_host)):
        message = f"This service is available only on localhost. Set {API_KEY_ENV_VAR} to allow other hosts."
        raise ApiError(403, message)


def _require_same_origin(scope: Scope, headers: Headers, is_public: bool) -> None:
    """Reject cross-site requests, by which any site that the operator visits could use the service."""
    service_origin = f"{scope['scheme']}://{headers['host']}"
    is_navigation = is_public and headers.get("sec-fetch-dest") == "document"
    is_cross_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_navigation
    if is_cross_site or headers.get("origin", service_origin).lower() != service_origin.lower():
        raise ApiError(403, "Cross-origin requests are not allowed.")
