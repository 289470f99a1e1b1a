"""A real `bws serve`, and simulated annotators who visit it."""

import re
import signal
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from tests.support.servers import Script, free_ports, wait_for

PID = "5f3a9c1e7b2d4a6c8e0f1b3d"


class Server(Script):
    def __init__(self, folder, workspace, *options, port=None, min_seconds=0):
        options += () if min_seconds is None else ("--min-seconds", min_seconds)
        self.port = port or free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        study = ["--study", "pilot", "-w", workspace.url, "--port", self.port, "--json"]
        super().__init__(folder, ["memetrics", "bws", "serve", *study, *options])
        wait_for(lambda: "Serving until" in self.stderr or not self.is_running)
        assert self.is_running, self.stderr

    def link(self, name):
        return re.search(rf"{name}.*?: (http\S+)", self.stderr)[1]

    def prolific_link(self, pid=PID, session="session1"):
        ids = iter([pid, "study1", session])
        return re.sub(r"\{\{%\w+%}}", lambda _: next(ids), self.link("Prolific"))

    def participant(self, *ids):
        return Visitor(self, self.prolific_link(*ids))


def stopped(server):
    server.send(signal.SIGINT)
    assert server.wait() == 0
    return server.json["progress"]


class Visitor:
    def __init__(self, server, link=None):
        self._url = server.url
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        self.open(link or "task")

    def open(self, path, **form):
        url = path if path.startswith(self._url) else f"{self._url}/{path}"
        try:
            response = self._opener.open(url, urlencode(form, doseq=True).encode() or None, timeout=60)
        except HTTPError as error:
            response = error
        with response:
            self.status, self.page = response.status, response.read().decode(errors="replace")
        return self

    @property
    def screen(self):
        found = re.search(r'name="screen" value="(.*?)"', self.page)
        return found and found[1]

    def start(self):
        return self.open("start", consent="on")

    def answer(self, **form):
        usual = {"screen": self.screen, "understanding": "understood", "anchor": 0, "best": 0, "worst": 3}
        usual["pictures"] = "loaded"  # as the page's script says
        return self.open("answer", **usual | form)

    def finish(self, *, reads_checks=True, seconds=None):
        for _ in range(30):
            if self.screen:
                asked = [int(number) - 1 for number in re.findall(r"meme\s+(\d) as the", self.page)]
                choices = dict(zip(("best", "worst"), asked if reads_checks else asked[::-1], strict=False))
                questions = int(re.search(r'data-questions="(\d)', self.page)[1])
                self.answer(**choices, seconds=[] if seconds is None else [seconds] * questions)
        return self
