import gzip
import hashlib
import http.server
import ssl

import pytest
import trustme

from nextgram.corpus.download import Pointer, download, fetch, read_pointer
from nextgram.runtime.errors import UserError

BOOK = b"A short book.\n" * 100
DIGEST = hashlib.sha256(BOOK).hexdigest()


@pytest.fixture
def get(tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTGRAM_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    for folder in ("mirror", "raw", "scratch"):
        (tmp_path / folder).mkdir()

    def from_urls(*urls):
        pointer = Pointer(file="book.txt", urls=list(urls), sha256=DIGEST)
        fetch(pointer, tmp_path / "raw", tmp_path / "scratch")
        return tmp_path / "raw/book.txt"

    return from_urls


def test_a_flaky_server_is_tried_again(get, server):
    server.answers["/b"] = [503, (BOOK[:10], len(BOOK)), BOOK]
    path = get(f"{server.url}/b")
    assert path.read_bytes() == BOOK
    assert path.stat().st_mode & 0o044


def test_the_next_url_is_tried(get, server):
    server.answers["/b"] = [BOOK]
    assert get(f"{server.url}/gone", f"{server.url}/b").read_bytes() == BOOK


def test_the_mirror_comes_first_and_is_checked(get, server, tmp_path):
    (tmp_path / "mirror/book.txt").write_bytes(BOOK)
    assert get(f"{server.url}/b").read_bytes() == BOOK
    (tmp_path / "mirror/book.txt").write_bytes(b"another")
    with pytest.raises(UserError, match=f"not the pinned {DIGEST}"):
        get(f"{server.url}/b")
    assert server.asked == []


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (404, "404"),
        (503, "503"),
        ((BOOK[:10], len(BOOK)), "cut short"),
        (b"other", "pinned sha256"),
    ],
    ids=["404", "503", "cut", "hash"],
)
def test_a_failure_names_its_cause_and_leaves_no_file(get, server, tmp_path, answer, cause):
    server.answers["/b"] = [answer]
    with pytest.raises(UserError, match=f"{cause}.*by hand as .*mirror.book.txt"):
        get(f"{server.url}/b")
    assert list((tmp_path / "raw").iterdir()) == []


def test_no_network_says_where_to_put_the_file(get, server):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match=r"could not be reached.*by hand"):
        get(f"{server.url}/b")


def test_an_untrusted_certificate_is_refused(get, server):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.answers["/b"] = [BOOK]
    with pytest.raises(UserError, match=r"certificate.*by hand"):
        get(server.url.replace("http", "https") + "/b")


def test_a_file_named_download_is_fetched(get, server, tmp_path):
    server.answers["/files/download"] = [BOOK]
    (tmp_path / "a.yaml").write_text(f"urls: [{server.url}/files/download]\nsha256: {DIGEST}")
    fetch(read_pointer(tmp_path / "a.yaml"), tmp_path / "raw", tmp_path / "scratch")
    assert (tmp_path / "raw/download").read_bytes() == BOOK


@pytest.mark.parametrize("name", ["book.txt.gz", "book.txt"])
def test_gzip_encoding_is_undone_unless_the_file_is_a_gz(server, tmp_path, monkeypatch, name):
    end_headers = http.server.BaseHTTPRequestHandler.end_headers

    def with_encoding(handler):
        handler.send_header("Content-Encoding", "gzip")
        end_headers(handler)

    monkeypatch.setattr(server.RequestHandlerClass, "end_headers", with_encoding)
    server.answers["/b"] = [packed := gzip.compress(BOOK)]
    expected = packed if name.endswith(".gz") else BOOK
    download(f"{server.url}/b", hashlib.sha256(expected).hexdigest(), tmp_path / name)
    assert (tmp_path / name).read_bytes() == expected
