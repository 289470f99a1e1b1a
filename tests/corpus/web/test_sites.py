import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.web.archive import Archive
from memetrics.corpus.web.client import Response, retry_after_seconds
from memetrics.corpus.web.crawl import list_memes
from memetrics.corpus.web.failures import MarkupError, RefusedError
from memetrics.corpus.web.guard import PrivateAddressError, is_public, public_socket, web_url
from memetrics.corpus.web.imgflip import Imgflip, boxes_in_alt
from memetrics.corpus.web.memegenerator import MemeGenerator
from memetrics.corpus.web.site import Page, TemplateLink
from tests.support.data import real_data

TEMPLATE = TemplateLink("Cat", "https://site.invalid/meme/Cat", "https://site.invalid/thumbnail.jpg")


def page(html, url="https://site.invalid/meme/Cat"):
    return Page(url, html)


def test_imgflips_real_template_list():
    listing = Imgflip().templates(page(real_data("pages/imgflip-templates.html").read_text()))
    templates = list(listing.items.values())
    assert [template.url.count("/") for template in templates] == [4, 4, 5, 5, 5, 4]
    assert "&" in templates[4].name
    assert not any("&amp;" in template.name or "/4/" in template.image_url for template in templates)
    assert listing.next_url == "https://site.invalid/memetemplates?page=3&sort=top-all-time"


def test_imgflips_real_meme_page():
    listing = Imgflip().memes(TEMPLATE, page(real_data("pages/imgflip-memes.html").read_text()))
    memes = list(listing.items.values())
    assert [len(meme["boxes"]) for meme in memes] == [2, 1, 2, 1, 1, 2]
    assert [(meme["views"], meme["votes"]) for meme in memes[:3]] == [(7010, 7), (12266, 3), (41534, 73)]
    assert all(meme["rendered_url"].endswith(f"/{meme['meme_id']}.jpg") for meme in memes)
    assert memes[0]["template_url"].startswith("https://i.imgflip.com/")
    assert listing.next_url.endswith("?page=2")


words = st.text("ab|:", min_size=1, max_size=4).filter(lambda text: text.strip("|"))
phrases = st.lists(words, min_size=1, max_size=3).map(" ".join)


@given(
    st.lists(phrases, min_size=1, max_size=2).map(" | ".join),
    st.lists(phrases, max_size=3),
    st.booleans(),
    st.booleans(),
)
def test_alt_text_with_any_part_missing(title, boxes, has_tags, has_credit):
    parts = [title, "; ".join(boxes), "image tagged in a,b" * has_tags, "made w/ Imgflip meme maker" * has_credit]
    assert boxes_in_alt(" | ".join(filter(None, parts)), title) == (boxes or None)


def test_alt_text_without_its_title():
    assert boxes_in_alt("Cat naps; again | made w/ Imgflip meme maker", "Cat") == ["Cat naps", "again"]


def card(inner, counts="1 view, 1 upvote"):
    title = "<h2 class='base-unit-title'><a href='/i/x1'>T</a></h2>"
    return f"<div class='base-unit'>{title}{inner}<div class='base-view-count'>{counts}</div></div>"


@pytest.mark.parametrize(
    ("counts", "expected"), [("1 view, 1 upvote", (1, 1)), ("1,200 views", (1200, 0)), ("", (None, None))]
)
def test_a_lazy_card_and_its_counts(counts, expected):
    lazy = "<noscript><img class='base-img' alt='T | a; b'></noscript>"
    lazy += "<div class='base-img' data-src='//i.invalid/x1.jpg'></div>"
    [meme] = Imgflip().memes(TEMPLATE, page(card(lazy, counts) + card("<video></video>"))).items.values()
    assert (meme["boxes"], meme["rendered_url"]) == (["a", "b"], "https://i.invalid/x1.jpg")
    assert (meme["views"], meme["votes"]) == expected


@pytest.mark.parametrize(
    "html", [card("<video></video>"), card("<p>NSFW</p>"), "<div id='base-left'>No images yet</div>"]
)
def test_pages_that_are_rightly_empty(html):
    assert Imgflip().memes(TEMPLATE, page(html)).items == {}


@pytest.mark.parametrize(
    ("site", "html"),
    [
        (Imgflip(), "<h1>Hello</h1>"),
        (Imgflip(), card("<img class='renamed'>")),
        (Imgflip(), "<div id='base-left'><div class='renamed'><img></div></div>"),
        (MemeGenerator(), "<title>Down for maintenance</title>"),
        (MemeGenerator(), "<div class='renamed'><div class='optimized-instance-text0'>a</div></div>"),
    ],
)
def test_pages_that_should_not_be_empty(site, html):
    later_page = page(html, "https://site.invalid/Cat/page/2")
    with pytest.raises(MarkupError, match="markup may have changed"):
        site.memes(TEMPLATE, later_page)
    with pytest.raises(MarkupError):
        site.templates(later_page)


@pytest.mark.parametrize(
    "host",
    [
        *(
            "127.0.0.1",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.169.254",
            "100.64.0.1",
            "0.0.0.0",
            "224.0.0.1",
        ),
        *("::1", "fe80::1", "fd00::1", "fec0::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::10.0.0.1"),
        *("2130706433", "0x7f.1", "010.0.0.1"),
    ],
)
def test_private_addresses_get_no_socket(host):
    with pytest.raises(PrivateAddressError):
        public_socket((0, 0, 0, "", (host, 80)))


def test_public_addresses_pass():
    assert all(map(is_public, ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]))


@pytest.mark.parametrize("url", ["file:///etc/passwd", "s3://bucket/key", "/etc/passwd", "http://", "http://a:b/"])
def test_only_web_urls_are_fetched(url):
    with pytest.raises(RefusedError):
        web_url(url)


def test_retry_after_in_both_forms():
    assert [retry_after_seconds(text) for text in ("7", None, "soon", "Sun, 06 Nov 1994 08:49:37 GMT")] == [7, 0, 0, 0]
    assert retry_after_seconds("Fri, 01 Jan 2100 00:00:00 GMT") > 10**8


TEXTS = '<div class="optimized-instance-text0"> owl </div><div class="optimized-instance-text1">one</div>'
CONTAINER = f'<a href="/instance/7/owl"><img><div class="optimized-instance-container">{TEXTS}</div></a>'
SCORE = '<div class="score large">1,204</div>'


@pytest.mark.parametrize(
    "card",
    [
        f'<div class="char-img">{CONTAINER}{SCORE}</div>',
        f'<div class="gallery-img"><div class="only-above-768">{CONTAINER}</div>{CONTAINER}{SCORE}</div>',
        f'<div class="single-generator-body"><span class="generator-img">{CONTAINER}</span>{SCORE}</div>',
        f'<div class="single-generator-body"><div class="gallery-img">{CONTAINER}</div>{SCORE}</div>',
    ],
)
def test_meme_generators_markups(card):
    html = card + card.replace("/7/", "/8/").replace("1,204", "-1.5k")
    memes = MemeGenerator().memes(TEMPLATE, page(html)).items.values()
    found = [(meme["meme_id"], meme["boxes"], meme["votes"]) for meme in memes]
    assert found == [("7", ["owl", "one"], 1204), ("8", ["owl", "one"], -1500)]


def test_cards_in_an_unknown_markup_are_never_the_end_of_a_list():
    class Pages:
        async def page(self, url, parse):
            name = "char-img" if url == TEMPLATE.url else "renamed"
            return parse(page(f'<h1><a href="/Cat">Cat</a></h1><div class="{name}">{CONTAINER}</div>', url))

    walk = asyncio.run(list_memes(Pages(), MemeGenerator(), TEMPLATE, 100))
    assert len(walk.items) == 1
    assert "known markup (single-generator-body, gallery-img, char-img)" in walk.failure.reason


@pytest.mark.parametrize(
    ("content_type", "head", "encoding"),
    [
        ("text/html; charset=cp1251", "", "cp1251"),
        ("text/html", "<meta charset=cp1251>", "cp1251"),
        ("a; charset=x", "", "utf-8"),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_declares(workspace, content_type, head, encoding):
    class Client:
        async def get(self, url, _):
            return Response(url, 200, f"{head}<p>понедельник".encode(encoding), content_type)

    text = Archive(workspace, "main", Client()).page(TEMPLATE.url, lambda page: page.tree.css_first("p").text())
    assert asyncio.run(text) == "понедельник"
