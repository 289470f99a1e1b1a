"""A meme site on this machine's loopback, in Imgflip's markup, for the demo and the tests to crawl."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlsplit

from .corpus import Meme, Template

PER_PAGE = 14

Item = TypeVar("Item")


class MemeSite:
    def __init__(self, templates: Sequence[Template]) -> None:
        self.templates = {template.name: template for template in templates}

    def respond(self, request: BaseHTTPRequestHandler) -> None:
        body = self.content(request.path)
        request.send_response(404 if body is None else 200)
        request.send_header("Content-Length", str(len(body or b"")))
        request.end_headers()
        request.wfile.write(body or b"")

    def content(self, address: str) -> bytes | None:
        url = urlsplit(address)
        page = int(parse_qs(url.query).get("page", ["1"])[0])
        match url.path.split("/")[1:]:
            case ["memetemplates"]:
                shown, pager = _paged(list(self.templates.values()), url.path, page)
                return ("".join(map(_template_box, shown)) + pager).encode()
            case ["meme", name] if name in self.templates:
                memes, pager = _paged(sorted(self.templates[name].memes, key=lambda meme: -meme.votes), url.path, page)
                return f'<div id="base-left">{"".join(_card(name, meme) for meme in memes)}{pager}</div>'.encode()
            case ["images", name, *_] if name in self.templates:
                return self.templates[name].png
        return None

    @contextmanager
    def serve(self) -> Iterator[str]:
        """Yields the site's address."""
        respond = self.respond

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                respond(self)

            def log_message(self, *_: Any) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        with Server(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()


def _paged(items: list[Item], path: str, page: int) -> tuple[list[Item], str]:
    pager = f'<a class="pager-next" href="{path}?page={page + 1}">Next</a>' if page * PER_PAGE < len(items) else ""
    return items[(page - 1) * PER_PAGE : page * PER_PAGE], pager


def _template_box(template: Template) -> str:
    name = template.name
    title = f'<h3 class="mt-title"><a href="/meme/{name}">{name}</a></h3>'
    return f'<div class="mt-box">{title}<img src="/images/{name}"></div>'


def _card(name: str, meme: Meme) -> str:
    alt = escape(f"{name} | {meme.upper}; {meme.lower} | made w/ the memetrics demo")
    return (
        f'<div class="base-unit"><h2 class="base-unit-title"><a href="/i/{meme.meme_id}">{name}</a></h2>'
        f'<img class="base-img" src="/images/{name}/{meme.meme_id}" alt="{alt}">'
        f'<div class="base-view-count">{40 * meme.votes:,} views, {meme.votes:,} upvotes</div></div>'
    )
