import http.client
import os
import signal
import socket
import subprocess
import sys
import zipfile
from urllib.parse import urlsplit

import psutil
import pytest
import requests
from hatchling.builders.wheel import WheelBuilder

from nextgram.explorer import serving as listening
from nextgram.runtime.errors import UserError
from tests.books import REPO
from tests.explorer.support import Explorer, serving

PATHS = ["/", "/status", "/view/tokens", "/views.css", "/static/explorer.js"]


@pytest.fixture(scope="module")
def client(trained):
    return Explorer(trained).app.test_client()


@pytest.mark.parametrize("path", PATHS)
def test_only_its_own_host_names_and_origin_get_an_answer(client, path):
    def status(**headers):
        named = {key.replace("_", "-"): value for key, value in headers.items()}
        return client.get(path, headers=named).status_code

    assert status(Host="127.0.0.1:8765", Origin="http://127.0.0.1:8765") == 200
    assert status(Host="localhost:8765", Sec_Fetch_Site="same-origin") == 200
    for host in ("other.test:8765", "127.0.0.1.other.test", "other.localhost"):
        assert status(Host=host) == 400
    for origin in ("http://other.test", "http://localhost:8888", "null"):
        assert status(Host="localhost:8765", Origin=origin) == 403
    for site in ("cross-site", "same-site"):
        assert status(Sec_Fetch_Site=site, Sec_Fetch_Dest="iframe") == 403
        link = status(Sec_Fetch_Site=site, Sec_Fetch_Dest="document")
        assert link == (200 if path == "/" else 403)
    assert client.post(path).status_code == 405
    assert "default-src 'none'" in client.get(path).headers["Content-Security-Policy"]


def test_a_large_request_is_refused(trained):
    with serving(trained) as url:
        assert requests.get(url, params={"text": "猫" * 1000}).status_code == 200
        for header, status in [({"Content-Length": "40000"}, 413), ({"Cookie": "x" * 33_000}, 431)]:
            connection = http.client.HTTPConnection(urlsplit(url).netloc)
            connection.request("GET", "/", headers=header)
            assert connection.getresponse().status == status
            connection.close()


def test_a_port_in_use_is_passed_over_unless_it_was_asked_for(trained, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(listening, "PORTS", (port, 0))
        with listening.listen(None) as other:
            assert other.getsockname()[1] != port
        with pytest.raises(UserError, match=f"Port {port} cannot be used: .*--port"):
            trained.invoke("explore", "--no-browser", "--port", port)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_serves_on_loopback_until_it_is_stopped(trained, tmp_path, stop):
    command = [sys.executable, "-m", "nextgram", "explore", "--no-browser", "--port", "0"]
    with subprocess.Popen(
        command,
        cwd=trained.root / "artifacts",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            url = process.stdout.readline().strip()
            sockets = psutil.Process(process.pid).net_connections()
            assert [f"http://{each.laddr.ip}:{each.laddr.port}/" for each in sockets] == [url]
            assert url.startswith("http://127.0.0.1:")
            assert "cat" in requests.get(f"{url}view/counts?text=the+cat&order=2").text
            assert list(tmp_path.rglob("*.parquet"))
        finally:
            process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
        assert process.wait() == 0
    assert list(tmp_path.iterdir()) == []


def test_the_wheel_holds_every_file_of_the_page(tmp_path):
    (wheel,) = WheelBuilder(str(REPO)).build(directory=str(tmp_path), versions=["standard"])
    folders = ["explorer/static", "explorer/templates", "views/templates"]
    files = [path for folder in folders for path in (REPO / "nextgram" / folder).iterdir()]
    names = {path.relative_to(REPO).as_posix() for path in files}
    assert "nextgram/explorer/static/explorer.js" in names
    assert names <= set(zipfile.ZipFile(wheel).namelist())
