"""Running the service in the current process."""

import gc
import signal
import socket
import ssl
from contextlib import closing

from plyscope.core.errors import InputError, wrap_read_errors
from plyscope.service.api.auth import is_loopback
from plyscope.service.config import API_KEY_ENV_VAR, ServeConfig, read_api_key
from plyscope.service.observability.logs import configure_logging, logger
from plyscope.service.observability.metrics import Metrics

SHUTDOWN_TIMEOUT_SECONDS = 8


def run_server(config: ServeConfig) -> None:
    """Serve until SIGINT or SIGTERM.

    Network settings are validated before the slow imports, and all others before the first request.

    Parameters
    ----------
    config
        The service's settings.

    Raises
    ------
    InputError
        If a setting, a model or the jobs directory is invalid, or the address is unavailable.
    """
    requires_api_key = read_api_key() is not None
    if not (requires_api_key or is_loopback(config.host)):
        cause = f"--host {config.host} would expose the service to the network without an API key"
        raise InputError(cause, hint=f"Set {API_KEY_ENV_VAR} to a long random key, or omit --host")
    _validate_certificate(config)
    with _create_listener(config.host, config.port) as listener:
        import uvicorn

        from plyscope.service.bento import build_service
        from plyscope.service.state import ServiceState

        configure_logging()
        with closing(ServiceState(config, Metrics())) as state:
            uvicorn_config = uvicorn.Config(
                build_service(config, state).to_asgi(),
                http="h11",  # unlike httptools, it limits the size of headers
                ws="none",
                lifespan="on",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
                ssl_certfile=config.tls_cert,
                ssl_keyfile=config.tls_key,
            )
            server = uvicorn.Server(uvicorn_config)
            # uvicorn raises the signal again after it has stopped. With this handler the exit status is 0.
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(signal_number, lambda *_: setattr(server, "should_exit", True))
            host = f"[{config.host}]" if ":" in config.host else config.host
            url = f"http{'s' if config.tls_cert else ''}://{host}:{listener.getsockname()[1]}"
            logger.info("listening", extra={"url": url, "needs_key": requires_api_key})
            gc.freeze()  # otherwise each full collection traverses all objects of torch and BentoML
            gc.set_threshold(700)  # the CLI's higher threshold suits only short-lived processes
            server.run([listener])


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = f"cannot listen on {host} port {port}: {error.strerror}"
        raise InputError(cause, hint="Set another --port or --host") from None
    # Connections inherit this. Without it, a body sent after its headers waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _validate_certificate(config: ServeConfig) -> None:
    if config.tls_cert:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with wrap_read_errors(
            config.tls_cert, "a certificate with its private key"
        ):  # SSLError is an OSError
            context.load_cert_chain(config.tls_cert, config.tls_key, password="")
    elif config.tls_key:
        raise InputError("--tls-key requires a certificate", config.tls_key, "Set --tls-cert too")
