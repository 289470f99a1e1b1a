"""A real `bws serve`, and simulated annotators who visit it."""

import re
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from tests.support.servers import Process, free_ports, wait_for


class Server(Process):
    def __init__(self, folder, workspace, *options, port=None):
        self.port = port or free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        study = ["--study", "pilot", "-w", workspace.url, "--port", self.port, "--json"]
        super().__init__(folder, ["memetrics", "bws", "serve", *study, *options])
        wait_for(lambda: "Serving until" in self.stderr or not self.is_running)
        assert self.is_running, self.stderr

    def link(self, name):
        return re.search(rf"{name}.*?: (http\S+)", self.stderr)[1]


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
        return self.open("answer", **usual | form)

    def finish(self, **form):
        for _ in range(30):
            if self.screen:
                self.answer(**form)
        return self
