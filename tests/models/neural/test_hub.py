"""Fetching from a hub that stands on loopback."""

import errno
import hashlib
import http.server
import json
import threading

import pytest
from huggingface_hub import constants

from nextgram import load
from nextgram.models.neural.pretrained.files import FetchError
from nextgram.runtime.errors import UserError
from tests.models.neural.tiny import save_tiny

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("pretrained")]
COMMIT = "ab" * 20
REFUSALS = {"gated": (401, "GatedRepo"), "absent": (404, "RepoNotFound"), "broken": (503, "")}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It has the model me/tiny, whose files are in `folder`. `sent` lists what it has sent."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            parts = self.path.partition("?")[0].removeprefix("/api/models").split("/")[2:]
            name, action, revision, file = [*parts, "", "", "", ""][:4]
            status, code, body = *REFUSALS.get(name, (200, "")), b""
            if status == 200 and revision not in ("main", COMMIT):
                status, code = 404, "RevisionNotFound"
            elif status == 200 and action == "tree":
                sizes = {path.name: path.stat().st_size for path in site.folder.iterdir()}
                listing = [
                    {"type": "file", "path": k, "size": v, "oid": k} for k, v in sizes.items()
                ]
                body = json.dumps(listing).encode()
            elif status == 200:
                body = (site.folder / file).read_bytes()
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                site.sent.append(file)
                self.wfile.write(body)

        do_HEAD = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    site = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    site.folder, site.sent, url = tmp_path / "tiny", [], f"http://127.0.0.1:{site.server_port}"
    save_tiny(site.folder, "gpt2")
    monkeypatch.setattr(constants, "ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr("time.sleep", lambda _: None)  # between the client's tries
    threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
    yield site
    site.shutdown()
    site.server_close()


def reason(*arguments):
    with pytest.raises(FetchError) as raised:
        load.pretrained(*arguments)
    return raised.value.reason


def test_the_size_is_said_the_commit_is_stored_and_then_no_hub_is_needed(hub, capsys):
    (hub.folder / "pytorch_model.bin").write_bytes(b"x")
    (hub.folder / "merges.txt").write_bytes(b"\n" * 2_000_000)
    assert load.pretrained("me/tiny").settings["pretrained.revision"] == COMMIT
    assert "me/tiny, 2 MB" in capsys.readouterr().err
    assert "pytorch_model.bin" not in hub.sent
    hub.shutdown()
    hub.server_close()
    assert load.pretrained("me/tiny").settings["pretrained.revision"] == COMMIT
    assert reason("me/other") == "network"


def test_each_way_of_failing_has_its_own_message(hub, monkeypatch):
    assert reason("me/gated") == "gated"
    assert reason("me/absent") == reason("not a/valid/name") == "name"
    assert reason("me/broken") == "network"
    assert reason("me/tiny", "v9") == "revision"
    (hub.folder / "model.safetensors").rename(hub.folder / "pytorch_model.bin")
    assert reason("me/tiny") == "files"

    def full_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("huggingface_hub.file_download.http_get", full_disk)
    (hub.folder / "pytorch_model.bin").rename(hub.folder / "model.safetensors")
    assert reason("me/tiny") == "disk"


def test_what_cannot_fit_in_memory_is_refused_before_its_download(hub):
    config = json.loads((hub.folder / "config.json").read_bytes())
    (hub.folder / "config.json").write_text(json.dumps(config | {"n_embd": 1 << 20}))
    with pytest.raises(UserError, match="GB of memory"):
        load.pretrained("me/tiny")
    assert hub.sent == ["config.json"]
