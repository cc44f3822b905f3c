"""Listening: on loopback, or for a room on the addresses of this machine."""

import ipaddress
import logging
import socket

import psutil
from flask import Flask
from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

from nextgram.explorer.access import KEY
from nextgram.explorer.server import LARGEST_REQUEST
from nextgram.runtime.errors import UserError

LOOPBACK = "127.0.0.1"
PORTS = (*range(8765, 8775), 0)  # tried in turn, so that links keep working; 0 is any free one
THREADS = 48  # so that slow models, and a few eager browsers, leave some to the others
CONNECTIONS, IDLE_SECONDS = 480, 20  # a browser keeps up to 6 open


def listen(port: int | None, host: str = LOOPBACK) -> socket.socket:
    """A socket on this port, or else on the first free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in PORTS if port is None else [port]:
        try:
            return socket.create_server((host, candidate), family=family)
        except OSError as error:
            reason = str(error.strerror).partition(" (")[0]
    if port is None or port == 0:
        raise UserError(
            f"--host is {host!r}, which cannot be used: {reason}.",
            "Give an address of this machine, or 0.0.0.0 for all of them.",
        )
    raise UserError(
        f"Port {port} of {host} cannot be used: {reason}.",
        "Choose another with `--port`, or leave that out to get a free one.",
    )


def addresses(listening: socket.socket, token: str) -> list[str]:
    """The URLs that let a browser in. Those that other machines can reach come first."""
    host, port = listening.getsockname()[:2]
    hosts = [host]
    if ipaddress.ip_address(host).is_unspecified:
        cards = (each for card in psutil.net_if_addrs().values() for each in card)
        hosts = [each.address for each in cards if each.family == listening.family]
        hosts.sort(key=lambda each: ipaddress.ip_address(each).is_loopback)
    names = [f"[{each}]" if ":" in each else each for each in hosts if "%" not in each]
    return [f"http://{name}:{port}/?{KEY}={token}" for name in names]


def server_on(listening: socket.socket, app: Flask) -> BaseWSGIServer | MultiSocketServer:
    """A server whose `run` answers until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a wait is no news
    return create_server(
        app,
        sockets=[listening],
        threads=THREADS,
        connection_limit=CONNECTIONS,
        channel_timeout=IDLE_SECONDS,
        cleanup_interval=IDLE_SECONDS // 4,
        asyncore_use_poll=True,
        max_request_header_size=LARGEST_REQUEST,
        max_request_body_size=LARGEST_REQUEST,
    )
