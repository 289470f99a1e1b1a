"""A model hub on loopback, which can be pushed to and can stop answering. Like some mirrors, it lists nothing."""

import hashlib
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.servers import InThread


class Hub(InThread, ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.heads, self.commits, self.is_refusing = {}, {}, False
        self.is_terse = False
        """Whether its 404 for a file is bare, as a mirror's is, or says what is missing, as the hub's does."""
        self.withheld = set()
        """Names of files that it answers with 403."""

    def push(self, repository, folder):
        files = {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*.*"))}
        commit = self.heads[repository] = hashlib.sha1(b"".join(files.values())).hexdigest()
        self.commits[repository, commit] = files
        return commit

    def environment(self, cache):
        return {"HF_ENDPOINT": self.url, "HF_HUB_CACHE": str(cache), "HF_HUB_DISABLE_TELEMETRY": "1"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        route = re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", urlsplit(self.path).path)
        repository, revision, name = route.groups() if route else [None] * 3
        commit = self.server.heads.get(repository) if revision == "main" else revision
        files = self.server.commits.get((repository, commit))
        if self.server.is_refusing or files is None:
            return self._reply(404, b"", {})
        if name in self.server.withheld:
            return self._reply(403, b"", {})
        if name not in files:
            explanation = {} if self.server.is_terse else {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
            return self._reply(404, b"", explanation)
        return self._reply(200, files[name], {"X-Repo-Commit": commit, "ETag": _blob_id(files[name])})

    def do_HEAD(self):
        self.do_GET()

    def _reply(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _blob_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
