"""The demo's site with a log and scripted faults, and Meme Generator's markup beside Imgflip's."""

import time
from collections import defaultdict
from contextlib import suppress
from html import escape

from memetrics.jobs.demo.corpus import draw_corpus
from memetrics.jobs.demo.site import MemeSite


def reply(status, body=b"", delay=0, length=None, **headers):
    def respond(request):
        time.sleep(delay)
        request.send_response(status)
        for name, value in {"Content_Length": length or len(body), **headers}.items():
            request.send_header(name.replace("_", "-"), str(value))
        request.end_headers()
        request.wfile.write(body)

    return respond


class ScriptedSite(MemeSite):
    def __init__(self, templates=3, captions=20):
        super().__init__(draw_corpus(templates, captions))
        self.log, self.agents = [], set()
        self.once = defaultdict(list)  # replies that a path gives first, in order
        self.always = {}  # replies by the start of a path

    def requests(self, path):
        return [moment for moment, asked in self.log if asked == path]

    def expected(self):
        return {
            meme.meme_id: (name, [meme.upper, meme.lower], meme.votes)
            for name, template in self.templates.items()
            for meme in template.memes
        }

    def respond(self, request):
        self.log.append((time.monotonic(), request.path))
        self.agents.add(request.headers["User-Agent"])
        standing = next((each for start, each in self.always.items() if request.path.startswith(start)), None)
        with suppress(ConnectionError):  # the client gave up or was killed
            (self.once[request.path].pop(0) if self.once[request.path] else standing or super().respond)(request)

    def content(self, address):
        match address.removeprefix("/archive").split("/")[1:]:
            case ["memes", "popular", "alltime", "page", number]:
                cards = [f'<a href="/elsewhere/{name}"><img src="/images/{name}"></a>' for name in self.templates]
                return _generator_page(cards, int(number))
            case [name, "images", "popular", "alltime", "page", number]:
                return _generator_page(list(map(_generator_card, self.templates[name].memes)), int(number)) or None
        return super().content(address)


def _generator_card(meme):
    texts = "".join(
        f'<div class="optimized-instance-text{n}">{escape(text)}</div>'
        for n, text in enumerate([meme.upper, meme.lower])
    )
    number = meme.meme_id.removeprefix("demo").replace("x", "")
    return f'<a href="/instance/{number}/slug">{texts}{texts}</a><div class="score large">{meme.votes:,}</div>'


def _generator_page(cards, number):
    return "".join(f'<div class="char-img">{card}</div>' for card in cards[15 * (number - 1) : 15 * number]).encode()
