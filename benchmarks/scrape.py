"""The scrape step on started workers beside Scrapy, on a local site with 50 ms of latency and no rate limit.

Scrapy gets as many connections as the product was seen to use at once.
"""

import tempfile
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from benchmarks.corpus import paper_corpus
from benchmarks.measuring import output_of, peer_python, timed
from memetrics.jobs import Cluster, ScrapeSettings, scrape
from memetrics.jobs.demo.corpus import Template
from memetrics.jobs.demo.site import MemeSite

LATENCY = 0.05


class SlowSite(MemeSite):
    def __init__(self, templates: Sequence[Template]) -> None:
        super().__init__(templates)
        self._lock, self._open, self.most_open = threading.Lock(), 0, 0

    def respond(self, request: BaseHTTPRequestHandler) -> None:
        self._count(+1)
        time.sleep(LATENCY)
        self._count(-1)
        super().respond(request)

    def _count(self, change: int) -> None:
        with self._lock:
            self._open += change
            self.most_open = max(self.most_open, self._open)


def run(data: Path) -> dict[str, Any]:
    python, site = peer_python("scrapy"), SlowSite(paper_corpus(data, share=0.05))
    with tempfile.TemporaryDirectory() as scratch, site.serve() as url:
        with Cluster() as cluster:
            settings = ScrapeSettings(site="imgflip", base_url=url, rate=10**6, synthetic=True)
            scrape(f"{scratch}/warm-up", settings.model_copy(update={"templates": 8, "memes": 1}), cluster)
            product, summary = timed(lambda: scrape(f"{scratch}/workspace", settings, cluster))
        connections = site.most_open
        plain, memes = output_of(
            python, Path(__file__).with_name("scrapy_spider.py"), url, connections, scratch
        ).split()
    return {
        "speedup": round(float(plain) / product, 2),
        "seconds": {"product": round(product, 1), "scrapy": round(float(plain), 1)},
        "memes": {"product": summary.added, "scrapy": int(memes)},
        "connections": connections,
    }
