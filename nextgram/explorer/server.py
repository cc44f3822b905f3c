"""The web application, and the guards that keep it to its own page on this machine."""

from collections.abc import Callable
from pathlib import Path

from flask import Flask, Response, abort, request
from werkzeug.exceptions import InternalServerError

from nextgram.explorer import frame
from nextgram.explorer.panels import VIEWS
from nextgram.explorer.question import Question, render
from nextgram.explorer.snapshots import Watcher
from nextgram.explorer.state import State
from nextgram.runtime.errors import UserError, explain
from nextgram.storage.disk import ArtifactError
from nextgram.views.html import stylesheet

HOSTS = ["127.0.0.1", "localhost"]  # any other name is a web site that points its own at us
LARGEST_REQUEST = 32 * 1024  # bytes
ATTEMPTS = 2  # at an answer, while the pipeline replaces the files under it
HEADERS = {
    # Bars have their lengths in style attributes. Nothing else may stand inline.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; "
        "connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",  # the address holds the user's text
    "Cache-Control": "no-store",
}


def _refuse_strangers() -> None:
    """Another site may link to the page, and may ask for nothing else."""
    own = f"http://{request.host}"  # Flask refuses a host that is not among HOSTS
    foreign_site = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    if request.headers.get("Origin", own) != own or (foreign_site and not link):
        abort(403, "The explorer answers only its own page.")


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response


def _answer(watcher: Watcher, view: Callable[[Question], str]) -> str:
    """What a view says of one state of the project's files, or why it can say nothing."""
    state = State.parse(request.args)
    for _ in range(ATTEMPTS):
        snapshot = watcher.current()
        try:
            with snapshot.run(watcher.rev):
                answer = view(Question(snapshot, watcher.rev, state))
        except Exception:
            if watcher.current() is snapshot:
                raise
        else:
            if watcher.current() is snapshot:
                return answer
    raise ArtifactError("The project's files are changing.")


def create_app(root: Path, rev: str | None = None) -> Flask:
    """The explorer of a project's workspace, or of its past run `rev`. It only reads."""
    app, watcher = Flask(__name__), Watcher(root, rev)
    app.config.update(TRUSTED_HOSTS=HOSTS, MAX_CONTENT_LENGTH=LARGEST_REQUEST)
    app.before_request(_refuse_strangers)
    app.after_request(_with_headers)

    def about_the_corpus() -> Question:
        return Question(watcher.current(), rev, State(corpus=request.args.get("corpus") or None))

    @app.get("/")
    def _page() -> str:
        return frame.page(about_the_corpus())

    @app.get("/views.css")
    def _styles() -> Response:
        return Response(str(stylesheet()), mimetype="text/css")

    @app.get("/view/<name>")
    def _view(name: str) -> str:
        if name not in VIEWS:
            abort(404)
        try:
            return _answer(watcher, VIEWS[name])
        except (UserError, OSError, MemoryError) as error:
            if not (message := explain(error)):
                raise
            return render(
                "fault.html", message=message, comes_back=isinstance(error, ArtifactError)
            )

    @app.get("/status")
    def _status() -> dict[str, str | None]:
        return frame.status(about_the_corpus())

    @app.errorhandler(InternalServerError)
    def _bug(_: InternalServerError) -> tuple[str, int]:
        message = "This is a bug in nextgram. The terminal shows its traceback."
        return render("fault.html", message=message, comes_back=False), 500

    return app
