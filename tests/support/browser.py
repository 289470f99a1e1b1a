import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright
from selenium import webdriver
from selenium.webdriver.common.proxy import Proxy

from tests.support.data import require

DESK, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}


@contextmanager
def browser_page(*, expected_errors=(), **options):
    """A page in headless Chromium. A dialog on it fails the test, as does a console error without an expected word."""
    require(shutil.which("chromium"), "chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        page, surprises = browser.new_context(**options).new_page(), []
        page.on("pageerror", lambda error: surprises.append(str(error)))
        page.on("console", lambda message: message.type == "error" and surprises.append(message.text))
        page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
        yield page
        browser.close()
    assert [each for each in surprises if not any(word in each for word in expected_errors)] == []


def faults_of(page):
    """What is wrong with the page on a desk and on a phone: axe's serious findings, overflow, and broken pictures."""
    faults, size = [], page.viewport_size
    for screen in (DESK, PHONE):
        page.set_viewport_size(screen)
        page.wait_for_function("() => [...document.images].every(image => image.complete)")
        found = [each for each in Axe().run(page).response["violations"] if each["impact"] in ("serious", "critical")]
        faults += [(screen["width"], each["id"], each["nodes"][0]["html"][:200]) for each in found]
        if (width := page.evaluate("document.documentElement.scrollWidth")) > screen["width"]:
            faults.append((screen["width"], "too wide", width))
    page.set_viewport_size(size)
    return faults + page.evaluate("[...document.images].filter(image => !image.naturalWidth).map(image => image.src)")


@contextmanager
def firefox(downloads=None):
    """Headless Firefox, which can reach loopback alone."""
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    require(program and driver, "Firefox and geckodriver on the PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    if downloads:
        options.set_preference("browser.download.folderList", 2)  # a folder of our own
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
    options.proxy = Proxy({"httpProxy": "127.0.0.1:9", "sslProxy": "127.0.0.1:9"})
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser
