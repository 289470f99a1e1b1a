"""The vision service here is a local stand-in."""

import base64
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memetrics.corpus.images import decode
from memetrics.corpus.web import vision
from memetrics.jobs import IdentifySettings, IncompleteError, InputError, identify
from tests.support.site import reply

KEY = "not-a-real-key"


@pytest.fixture
def service(judged, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["requests"]
            if (self.path, self.headers["X-Goog-Api-Key"]) != ("/v1/images:annotate", KEY):
                return reply(403)(self)
            assert all(each["features"][0]["type"] == "WEB_DETECTION" for each in asked)
            server.sent += [decode(base64.b64decode(each["image"]["content"])).size for each in asked]
            named = {
                "partialMatchingImages": "CM-2.png",
                "fullMatchingImages": "MI-1.png",
                "visuallySimilarImages": "gone",
            }
            answer = {"webDetection": {kind: [{"url": f"{server.url}/{name}"}] for kind, name in named.items()}}
            answer = server.error or answer
            return reply(server.status, json.dumps({"responses": [answer] * len(asked)}).encode())(self)

        def do_GET(self):
            file = judged.folder / self.path[1:]
            (reply(200, file.read_bytes()) if file.exists() else reply(404))(self)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("GOOGLE_VISION_API_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.sent, server.status, server.error = f"http://127.0.0.1:{server.server_port}", [], 200, None
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def search(judged, service, cached, cluster, tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("CM-1", "MI-1", "nMM-text"):
        shutil.copy(judged.folder / f"{name}.png", tmp_path / "images")
    usual = {"folder": tmp_path / "images", "web_url": service.url, "allow_private": True}
    return lambda **settings: identify(cached, IdentifySettings(**usual | settings), cluster)


def test_the_web_is_opt_in_capped_cached_and_judged_locally(search, service, cached):
    assert (search().counts["nMIT"], service.sent) == (2, [])
    assert "1 images were not looked up" in str(search(web=1))
    assert len(service.sent) == 1
    found = search(web=5)
    assert (found.counts["CM"], found.counts["nMIT"], found.references) == (1, 1, 5)  # a copy on the web is no relative
    assert (search(web=5).counts, len(service.sent)) == (found.counts, 2)
    for folder in ("runs", "searches"):
        assert {KEY.encode() in cached.read(key) for key in cached.keys(folder)} == {False}


def test_results_at_private_addresses_are_not_fetched(search):
    assert search(web=5, allow_private=False).references == 3


def test_an_outage_or_a_bad_key_is_named_and_never_cached(search, service, cached, monkeypatch):
    service.status = 503
    with pytest.raises(IncompleteError, match="HTTP 503"):
        search(web=5)
    for key in ("wrong", ""):
        monkeypatch.setenv("GOOGLE_VISION_API_KEY", key)
        with pytest.raises(InputError, match="GOOGLE_VISION_API_KEY"):
            search(web=5)
    assert not cached.keys("searches")


@pytest.mark.parametrize(("code", "is_sent_again"), [(3, False), (14, True)])
def test_an_image_is_sent_again_only_if_its_error_may_pass(search, service, code, is_sent_again):
    service.error = {"error": {"code": code}}
    assert [search(web=1).complete for _ in range(2)] == [not is_sent_again] * 2
    assert (service.sent[0] == service.sent[1]) == is_sent_again


@pytest.mark.parametrize(("size", "counts"), [(10, [16, 16, 8]), (500_000, [14, 14, 12])])
def test_calls_keep_to_the_services_limits(size, counts):
    assert [len(call) for call in vision.calls((str(number), bytes(size)) for number in range(40))] == counts
