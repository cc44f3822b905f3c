"""Asking the explorer: without a socket for its answers, and with one for a browser."""

import threading
from contextlib import contextmanager

import lxml.html
from waitress import wasyncore

from nextgram.explorer.server import create_app
from nextgram.explorer.serving import address, listen, server_on

MARKUP = '</textarea></p><script>alert(1)</script><img src=x onerror=alert(1)>" onclick="x {{7*7}}'


class Explorer:
    def __init__(self, project, rev=None):
        self.app = create_app(project.root, rev)

    def get(self, path, **query):
        answer = self.app.test_client().get(path, query_string=query)
        assert answer.status_code == 200, answer.text
        return answer

    def view(self, name, **state):
        html = self.get(f"/view/{name}", **state).text
        return lxml.html.fragment_fromstring(html, create_parent="div")

    def says(self, name, **state):
        return " ".join(self.view(name, **state).text_content().split())

    def status(self):
        return self.get("/status").json


def texts(element, path):
    return [each.text_content().strip() for each in element.xpath(path)]


@contextmanager
def serving(project):
    with listen(0) as listening:
        server = server_on(listening, project.root, None)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        yield address(listening)
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
        thread.join()
