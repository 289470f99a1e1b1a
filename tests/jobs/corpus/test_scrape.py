import gzip
import hashlib
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from memetrics.corpus.memes import Corpus
from memetrics.corpus.web.archive import MAX_PAGE_BYTES
from memetrics.jobs import Cluster, FetchSettings, IncompleteError, InputError, ScrapeSettings, fetch_images, scrape
from tests.support.data import import_rows, lose
from tests.support.forks import forked_workers
from tests.support.site import ScriptedSite, reply


@pytest.fixture
def site():
    site = ScriptedSite()
    with site.serve() as site.url:
        yield site


@pytest.fixture
def run(workspace, cluster, site):
    usual = {"site": "imgflip", "base_url": site.url, "rate": 500, "retries": 0}
    return lambda on=cluster, **settings: scrape(workspace, ScrapeSettings(**usual | settings), on)


def stored(workspace):
    memes = Corpus(workspace).read().to_pylist()
    return {meme["meme_id"]: (meme["template"], meme["boxes"], meme["votes"]) for meme in memes}


def reasons(workspace):
    return " ".join(pd.read_parquet(workspace.url_of("rejected"))["reason"])


def test_a_crawl_gets_every_meme_and_blank_and_a_rerun_asks_for_nothing(workspace, site, run, caplog):
    with caplog.at_level("INFO"):
        summary = run(contact="lab@example.org")
    assert (summary.added, summary.failed, stored(workspace)) == (60, 0, site.expected())
    for meme in Corpus(workspace).read().to_pylist():
        assert meme["template_id"] == hashlib.sha256(site.templates[meme["template"]].png).hexdigest()
    assert "Expected duration" in caplog.messages[0]
    [agent] = site.agents
    assert agent.startswith("memetrics/")
    assert "lab@example.org" in agent
    assert max(Counter(path for _, path in site.log if path != "/robots.txt").values()) == 1
    site.log.clear()
    assert (run().added, site.log) == (0, [])


def test_stored_pages_are_read_again_without_the_site(workspace, site, run):
    run()
    assert b"base-unit" in b"".join(gzip.decompress(workspace.read(key)) for key in workspace.keys("crawls/main/pages"))
    for folder in ("memes", "memes.manifest", "imports"):  # a change to the parser renames the mark, to the same effect
        lose(workspace, folder)
    site.log.clear()
    assert (run().added, site.log) == (60, [])


def test_a_new_crawl_name_brings_new_counts(workspace, site, run):
    run(templates=1)
    site.always["/meme/face-00"] = reply(200, site.content("/meme/face-00").replace(b" upvotes", b"0 upvotes"))
    assert run(templates=1, crawl="later").revised == 14


def test_limits_take_the_first_templates_and_their_best_memes(workspace, site, run):
    run(templates=2, memes=5, rendered=True)
    best = [
        sorted((meme.votes for meme in site.templates[name].memes), reverse=True)[:5] for name in ("face-00", "face-01")
    ]
    assert [votes for _, _, votes in stored(workspace).values()] == best[0] + best[1]
    assert Corpus(workspace).read()["rendered_id"].null_count == 0
    assert not site.requests("/meme/face-00?page=2")


def test_an_archive_of_meme_generator(workspace, site, run):
    summary = run(site="memegenerator", base_url=f"{site.url}/archive")
    expected = {key.removeprefix("demo").replace("x", ""): meme for key, meme in site.expected().items()}
    assert (summary.failed, stored(workspace)) == (0, expected)


def test_a_notice_after_a_full_page_is_not_the_end_of_meme_generators_list(site, run):
    site.once["/face-00/images/popular/alltime/page/2"] = [reply(200, b"<p>Database connection failed</p>")]
    first, second = run(site="memegenerator"), run(site="memegenerator")
    assert (first.added, first.complete, second.added, second.complete) == (55, False, 5, True)


def test_fetch_restores_a_lost_image(workspace, cluster, run):
    run()
    images = workspace.keys("images")
    workspace.delete(images[0])
    fetch_images(workspace, FetchSettings(again=True, crawl="mending", rate=500, allow_private=True), cluster)
    assert workspace.keys("images") == images


def test_passing_faults_are_retried_and_retry_after_is_kept(workspace, site, run):
    site.once["/meme/face-00"] = [reply(500)]
    site.once["/meme/face-01"] = [reply(200, b"cut short", length=999)]
    site.once["/meme/face-02"] = [reply(200, delay=2)]
    site.once["/memetemplates?sort=top-all-time&page=1"] = [reply(429, Retry_After=2)]
    assert (run(retries=2, timeout=1).failed, stored(workspace)) == (0, site.expected())
    assert np.diff(site.requests("/memetemplates?sort=top-all-time&page=1"))[0] >= 2


@pytest.mark.parametrize(
    ("path", "fault", "reason"),
    [
        ("/meme/face-01?page=2", reply(503), "HTTP 503"),
        ("/meme/face-01?page=2", reply(403), "HTTP 403"),
        ("/meme/face-01?page=2", reply(200, b"<h1>Back soon</h1>"), "markup may have changed"),
        ("/images/face-01", reply(200, b"<h1>Back soon</h1>"), "in place of the image"),
    ],
)
def test_an_outage_is_not_recorded_as_done(workspace, site, run, path, fault, reason):
    site.once[path] = [fault]
    summary = run()
    assert (summary.failed, summary.complete, summary.added >= 54) == (1, False, True)
    assert reason in reasons(workspace)
    site.log.clear()
    assert (run().complete, stored(workspace)) == (True, site.expected())
    assert Corpus(workspace).read()["template_id"].null_count == 0
    assert [asked for _, asked in site.log if asked != "/robots.txt"] == [path]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (reply(404), "HTTP 404"),
        (reply(302, Location="/meme/face-01"), "redirects too often"),
        (reply(302, Location="file:///etc/passwd"), "not an http"),
        (reply(200, gzip.compress(bytes(MAX_PAGE_BYTES + 1)), Content_Encoding="gzip"), "larger than"),
    ],
)
def test_a_lasting_fault_costs_one_template(workspace, site, run, fault, reason):
    site.always["/meme/face-01"] = fault
    summary = run()
    assert (summary.added, summary.failed, summary.complete) == (40, 1, True)
    assert reason in reasons(workspace)


def test_a_pager_that_never_ends_is_left(site, run):
    endless = site.content("/meme/face-00")
    site.always["/meme/face-00"] = reply(200, endless)
    assert run(templates=1).added == 14


def test_robots_txt_is_obeyed(workspace, site, run):
    site.always["/robots.txt"] = reply(200, b"User-agent: memetrics\nDisallow: /meme/face-02\nCrawl-delay: 0.2\n")
    site.always["/meme/face-01"] = reply(302, Location="/meme/face-02")
    assert run().added == 20
    assert not site.requests("/meme/face-02")
    moments = [moment for moment, path in site.log if path != "/robots.txt"]
    assert moments[-1] - moments[0] >= 0.2 * (len(moments) - 2)


@pytest.mark.parametrize(
    ("path", "fault", "error", "message"),
    [
        ("/robots.txt", reply(500), IncompleteError, "HTTP 500"),
        ("/memetemplates", reply(200, b"<p>New look!</p>"), IncompleteError, "markup may have changed"),
        ("/memetemplates", reply(404), InputError, "--base-url"),
        ("/meme/", reply(503), IncompleteError, "HTTP 503"),
        ("/images/", reply(404), IncompleteError, "3 of 3 blank images failed"),
    ],
)
def test_a_site_that_gives_nothing_is_an_error(site, run, path, fault, error, message):
    site.always[path] = fault
    with pytest.raises(error, match=message):
        run()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_redirect_reaches_another_local_server_only_if_allowed(workspace, site, run, host):
    other = ScriptedSite()
    with other.serve() as url:
        site.always["/images/face-00"] = reply(302, Location=f"{url.replace('127.0.0.1', host)}/images/face-00")
        assert (run(templates=1).failed, other.log) == (1, [])
        assert "--allow-private" in reasons(workspace)
        assert run(templates=1, allow_private=True).revised == 20


def test_four_workers_together_keep_to_the_rate(workspace):
    site, rate = ScriptedSite(templates=48, captions=10), 20
    with site.serve() as url, forked_workers(), Cluster(workers=4) as cluster:
        scrape(workspace, ScrapeSettings(site="imgflip", base_url=url, rate=rate), cluster)
    assert len(site.requests("/robots.txt")) == 4, "each worker asks once, so all four took part"
    moments = np.sort([moment for moment, _ in site.log])
    # A request can be delayed between its turn and its arrival, so a window may hold a few more.
    assert (np.searchsorted(moments, moments + 1) - np.arange(len(moments))).max() <= rate + 3
    assert (len(moments) - 1) / (moments[-1] - moments[0]) <= rate


def test_the_images_of_a_table_with_only_urls(workspace, cluster, site, tmp_path):
    secret = tmp_path / "secret.png"
    secret.write_bytes(site.templates["face-02"].png)
    rows = [
        {"id": "a", "caption": "a", "img_url": f"{site.url}/images/face-00", "url": f"{site.url}/images/face-00/a"},
        {"id": "b", "caption": "b", "img_url": f"{site.url}/images/face-00"},
        {"id": "c", "caption": "c", "url": f"{site.url}/images/face-01/c"},
        {"id": "d", "caption": "d", "img_url": secret.as_uri()},
    ]
    import_rows(workspace, cluster, tmp_path, rows)
    with pytest.raises(IncompleteError, match="--allow-private"):
        fetch_images(workspace, FetchSettings(rate=500), cluster)
    assert site.log == []
    summary = fetch_images(workspace, FetchSettings(rate=500, allow_private=True), cluster)
    memes = Corpus(workspace).read().sort_by("meme_id").to_pylist()
    assert (summary.revised, summary.failed, len(site.requests("/images/face-00"))) == (3, 1, 1)
    assert [(bool(meme["template_id"]), bool(meme["rendered_id"])) for meme in memes] == [
        (1, 0),
        (1, 0),
        (0, 1),
        (0, 0),
    ]
    assert memes[0]["boxes"] == ["a"]
