"""Listening on loopback."""

import logging
import os
import socket
from pathlib import Path

from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

from nextgram.explorer.access import KEY
from nextgram.explorer.server import LARGEST_REQUEST, create_app
from nextgram.runtime.errors import UserError

LOOPBACK = "127.0.0.1"
PORTS = (*range(8765, 8775), 0)  # tried in turn, so that links keep working; 0 is any free one
THREADS = 12  # so that slow models leave some to the quick ones


def listen(port: int | None) -> socket.socket:
    """A socket on this port, or else on the first free one."""
    for candidate in PORTS if port is None else [port]:
        try:
            return socket.create_server((LOOPBACK, candidate))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
    raise UserError(
        f"Port {candidate} cannot be used: {reason}.",
        "Choose another with `--port`, or leave that out to get a free one.",
    )


def address(listening: socket.socket, token: str) -> str:
    """The URL that lets a browser in."""
    return f"http://{LOOPBACK}:{listening.getsockname()[1]}/?{KEY}={token}"


def server_on(
    listening: socket.socket, root: Path, rev: str | None, token: str
) -> BaseWSGIServer | MultiSocketServer:
    """A server whose `run` answers until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a wait is no news
    return create_server(
        create_app(root, rev, token),
        sockets=[listening],
        threads=THREADS,
        max_request_header_size=LARGEST_REQUEST,
        max_request_body_size=LARGEST_REQUEST,
    )
