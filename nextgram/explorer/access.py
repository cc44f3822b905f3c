"""Who may ask: the explorer's own page, in a browser that has been given the token.

As in Jupyter, the printed address carries the token, and the first visit turns it into a cookie.
"""

import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from urllib.parse import urlencode, urlsplit

from flask import abort, redirect, request
from werkzeug import Response

from nextgram.explorer.question import render

HOSTS = ["127.0.0.1", "localhost"]  # any other name is a web site that points its own at us
KEY = "token"  # in the address
AT_ONCE = 6  # requests of one browser, which is as many as a browser sends


def refuse_other_sites() -> None:
    """Another site may link to the page, and may ask for nothing else."""
    own = f"http://{request.host}"  # Flask refuses a host that is not among HOSTS
    foreign_site = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    if request.headers.get("Origin", own) != own or (foreign_site and not link):
        abort(403, "The explorer answers only its own page.")


def _cookie_name() -> str:
    """A browser keeps one set of cookies for all of a host's ports, so each names its own."""
    return f"nextgram-{urlsplit(request.host_url).port or ''}"


def require_token(token: str) -> Response | None:
    """None lets the request through. An address with a token leads to the same one without."""
    kept, _, visitor = request.cookies.get(_cookie_name(), "").partition(".")
    offered = (request.args.get(KEY, ""), kept)
    if not any(secrets.compare_digest(each.encode(), token.encode()) for each in offered):
        return Response(render("locked.html"), 403, mimetype="text/html")
    if KEY not in request.args:
        return None
    others = urlencode({key: value for key, value in request.args.items() if key != KEY})
    response = redirect(f"/?{others}" if others else "/")
    value = f"{token}.{visitor or secrets.token_hex(4)}"  # which tells this browser from others
    response.set_cookie(_cookie_name(), value, httponly=True, samesite="Lax")  # Strict breaks links
    return response


class Turns:
    """Keeps any one browser from taking all the threads. Its page asks again in a moment."""

    def __init__(self) -> None:
        self._at_work: Counter[object] = Counter()
        self._lock = Lock()

    @contextmanager
    def take(self) -> Iterator[None]:
        """Around the work of one request."""
        client = (request.remote_addr, request.cookies.get(_cookie_name()))
        with self._lock:
            if self._at_work[client] >= AT_ONCE:
                abort(429)
            self._at_work[client] += 1
        try:
            yield
        finally:
            with self._lock:
                self._at_work -= Counter([client])  # which forgets a client that has none left
