import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.data import require


@contextmanager
def browser_page(**options):
    """A page in headless Chromium. A script error or a dialog on it fails the test."""
    require(shutil.which("chromium"), "chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        page, surprises = browser.new_page(**options), []
        page.on("pageerror", lambda error: surprises.append(error))
        page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
        yield page
        browser.close()
    assert not surprises
