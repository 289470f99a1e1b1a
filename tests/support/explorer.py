"""A real `explore`, and a way to read its pages without a browser."""

import io
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pandas as pd
from selectolax.lexbor import LexborHTMLParser

from tests.support.servers import Script, wait_for

ATTACK = '=1+1 <img src=x onerror="alert(1)">'
ODD_ID = "a/b?c&d #é"
CLASSES = ["dry", "<b>wry</b>", "sly & shy"]


class Explorer(Script):
    def __init__(self, folder, workspace, *options, **environment):
        super().__init__(folder, ["memetrics", "explore", "-w", workspace, "--port", 0, *options], **environment)
        wait_for(lambda: "explorer is at" in self.stdout or not self.is_running)
        assert self.is_running, self.stderr
        self.url = self.stdout.split()[-1].partition("?")[0]

    def get(self, path="", query=None, **headers):
        """The status and the body."""
        request = Request(self.url + path + (f"?{urlencode(query)}" if query else ""), headers=headers)
        try:
            response = build_opener(ProxyHandler({})).open(request, timeout=120)
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.read()

    def page(self, path="", query=None):
        return LexborHTMLParser(self.get(path, query)[1].decode())

    def shown(self, path="", query=None):
        """The ids of the memes on a page, in order."""
        links = self.page(path, query).css(".gallery a")
        return [parse_qs(link.attributes["href"].partition("?")[2])["id"][0] for link in links]

    def exported(self, query=None, path="memes.csv"):
        return pd.read_csv(io.BytesIO(self.get(path, query)[1]), keep_default_na=False)
