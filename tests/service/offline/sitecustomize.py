"""On PYTHONPATH, this logs each lookup and connection to NETWORK_LOG, and blocks those beyond loopback."""

import ipaddress
import os
import socket
import sys
from pathlib import Path


def write_log_line(line):
    with Path(os.environ["NETWORK_LOG"]).open("a") as log:
        log.write(f"{line}\n")


def is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def audit_network_event(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        if arguments[0].family not in (socket.AF_INET, socket.AF_INET6) or arguments[1] is None:
            return
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    write_log_line(f"{'loopback' if is_loopback(host) else 'outside'} {event} {host}")
    if not is_loopback(host):
        raise OSError(f"{host} is not a loopback address")


write_log_line("started")
sys.addaudithook(audit_network_event)
