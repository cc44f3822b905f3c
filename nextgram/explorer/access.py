"""Who may ask: the explorer's own page, in a browser that has been given the token.

As in Jupyter, the printed address carries the token, and the first visit turns it into a cookie.
"""

import secrets
from urllib.parse import urlencode

from flask import abort, redirect, request
from werkzeug import Response

from nextgram.explorer.question import render

HOSTS = ["127.0.0.1", "localhost"]  # any other name is a web site that points its own at us
KEY = "token"  # in the address


def refuse_other_sites() -> None:
    """Another site may link to the page, and may ask for nothing else."""
    own = f"http://{request.host}"  # Flask refuses a host that is not among HOSTS
    foreign_site = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    if request.headers.get("Origin", own) != own or (foreign_site and not link):
        abort(403, "The explorer answers only its own page.")


def require_token(token: str) -> Response | None:
    """None lets the request through. An address with a token leads to the same one without."""
    # A browser keeps one set of cookies for all ports of a host, so each explorer names its own.
    cookie = f"nextgram-{request.host.partition(':')[2]}"
    offered = (request.args.get(KEY, ""), request.cookies.get(cookie, ""))
    if not any(secrets.compare_digest(each.encode(), token.encode()) for each in offered):
        return Response(render("locked.html"), 403, mimetype="text/html")
    if KEY not in request.args:
        return None
    others = urlencode({key: value for key, value in request.args.items() if key != KEY})
    response = redirect(f"/?{others}" if others else "/")
    response.set_cookie(cookie, token, httponly=True, samesite="Lax")  # Strict would break links
    return response
