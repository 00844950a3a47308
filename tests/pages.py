"""Driving the page in Chromium."""

import json
import shutil
import time
from contextlib import closing, contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest
from serving import serving

# The headless shell is the same engine, and takes far less processor time.
CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"])), None
)
if not CHROMIUM:
    pytest.skip("the browser tests need chromium or chromium-headless-shell on PATH", allow_module_level=True)
playwright = pytest.importorskip("playwright.sync_api", reason="the browser tests need Playwright")
expect = playwright.expect
expect.set_options(timeout=60_000)

OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"
TILES = "main .tile[data-key]:not([data-mark=bad])"
NO_COMMANDS = r"""
new MutationObserver(() => {
  const [command] = document.body?.textContent.match(/.{0,80}((^|[\s(`])--[a-z]|lookalike index).{0,80}/) ?? [];
  if (command) console.error(`The page gives advice for a terminal: ${command}`);
}).observe(document, { subtree: true, childList: true });
"""
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}


@contextmanager
def chromium():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *OFFLINE.split()])
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, **options):
    """Fails the test on a script error, a request to another host, an error in the console, or a flag on the page.

    A test in which requests are meant to fail sets the page's `may_fail`.
    """
    options = {"viewport": {"width": 1300, "height": 900}} | options
    page, faults = browser.new_page(permissions=["clipboard-read", "clipboard-write"], **options), []
    page.may_fail = False

    def hear(message):
        if message.type == "error" and not (page.may_fail and "Failed to load resource" in message.text):
            faults.append(f"{message.text} {message.location['url']}")

    page.set_default_timeout(60_000)
    page.add_init_script(NO_COMMANDS)
    page.on("pageerror", faults.append)
    page.on("console", hear)
    page.on("request", lambda sent: "http://127.0.0.1:" in sent.url[:22] or faults.append(sent.url))
    yield page
    page.close()
    assert not faults


@contextmanager
def visiting(page, index):
    """The page goes before its server does, or its last requests would fail."""
    with serving(index) as client, closing(page):
        page.goto(client.address)
        yield


def until(page, read, wanted):
    deadline = time.monotonic() + 60
    while (value := read()) != wanted and time.monotonic() < deadline:
        page.wait_for_timeout(25)
    assert value == wanted


def ids_on(page, tiles=TILES):
    return page.locator(tiles).evaluate_all("tiles => tiles.map(tile => parseInt(tile.dataset.key))")


def shows(page, ids, tiles=TILES):
    """Waits until these images are on show, in this order."""
    until(page, lambda: ids_on(page, tiles), ids)
    settled(page)


def settled(page):
    expect(page.locator("main[aria-busy], .skeleton")).to_have_count(0)


def found(index, *arguments, k=60, **options):
    return [hit.id for hit in index.search(*arguments, k=k, **options)]


def tile(page, id):
    return page.locator(f'main .tile[data-key^="{id}-"]')


def named(within, name):
    """By its `name`; one that ends in a colon stands for all of its kind."""
    return within.locator(f"[name{'^' if name.endswith(':') else ''}={json.dumps(name, ensure_ascii=False)}]")


def press(page, id, label):
    tile(page, id).hover()
    tile(page, id).get_by_role("button", name=label).click()


def mark(page, id, label):
    """And searches again with it."""
    press(page, id, label)
    named(page, "refine").click()


def send_words(page, words):
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")


def drop(page, *paths):
    devtools = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 600, "data": dragged})


def state_of(page):
    return parse_qs(urlsplit(page.url).fragment)


def come_back(page):
    """As when the user returns to the window, which spares the wait for the page's next look at the index."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def saved(page, act):
    with page.expect_download() as download:
        act()
    return download.value.path()


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")
