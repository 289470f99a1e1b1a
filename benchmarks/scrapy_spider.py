"""The scrape benchmark's peer: `python scrapy_spider.py URL CONNECTIONS FOLDER`. It prints its seconds and memes.

As the product does, it obeys robots.txt, keeps its pages compressed, and stores the blank images.
"""

import sys
import time
from pathlib import Path

import scrapy
from scrapy.crawler import CrawlerProcess

URL, CONNECTIONS, FOLDER = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])


class Memes(scrapy.Spider):
    name = "memes"
    start_urls = (f"{URL}/memetemplates?page=1",)

    def parse(self, response):
        yield from response.follow_all(css=".mt-title a", callback=self.memes)
        yield from response.follow_all(response.css(".mt-box img::attr(src)").getall(), callback=self.image)
        yield from response.follow_all(css="a.pager-next")

    def memes(self, response):
        for card in response.css(".base-unit"):
            image, counts = card.css("img.base-img").attrib, card.css(".base-view-count::text").get()
            yield {"id": card.css("a::attr(href)").get(), "alt": image["alt"], "url": image["src"], "counts": counts}
        yield from response.follow_all(css="a.pager-next", callback=self.memes)

    def image(self, response):
        (FOLDER / response.url.rpartition("/")[2]).write_bytes(response.body)


process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS": CONNECTIONS,
        "CONCURRENT_REQUESTS_PER_DOMAIN": CONNECTIONS,
        "DOWNLOAD_DELAY": 0,
        "ROBOTSTXT_OBEY": True,
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_GZIP": True,
        "HTTPCACHE_DIR": str(FOLDER / "pages"),
        "FEEDS": {str(FOLDER / "memes.jsonl"): {"format": "jsonlines"}},
        "TELNETCONSOLE_ENABLED": False,
        "LOG_LEVEL": "ERROR",
    }
)
process.crawl(Memes)
started = time.perf_counter()
process.start()
print(time.perf_counter() - started, len((FOLDER / "memes.jsonl").read_text().splitlines()))
