"""Nothing moves under the user's hand."""

import itertools
import re
import shutil
from contextlib import closing

import pytest
from helpers import labelled_folder, save, scene
from pages import (
    PHONE,
    come_back,
    expect,
    found,
    ids_on,
    named,
    press,
    settled,
    shows,
    tile,
    until,
    watched_page,
)
from serving import serving

import lookalike
from lookalike.web import Indexer


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """Of more pictures and groups of copies than a page holds. One picture has two labels."""
    folder = tmp_path_factory.mktemp("steady")
    for path in labelled_folder(folder / "images", classes=3, each=35)[::3]:
        shutil.copy(path, path.with_stem(f"{path.stem} copy"))
    save(folder / "images/kind0/wrong.png", scene(201, kind=2))
    with lookalike.Index(folder / "index") as index:
        index.add(folder / "images", "classic", workers=1)
        with closing(Indexer(index.folder)) as indexer, serving(index, indexer=indexer) as client:
            client.index, client.indexer = index, indexer
            yield client


@pytest.fixture
def page(browser, app):
    with watched_page(browser) as page:
        page.goto(app.address)
        yield page


def middle(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_marks_wait_until_the_user_refines(page, app):
    tile(page, 2).click()
    shows(page, ranking := found(app.index, 2))
    first, second = ranking[40], ranking[41]
    tile(page, first).hover()
    spot = middle(named(tile(page, first), "good"))
    for state in ("good", "", "good"):
        page.mouse.click(*spot)
        expect(tile(page, first)).to_have_attribute("data-mark", state)
    press(page, first, "Details")
    expect(page.locator("#detail")).to_contain_text("Number 41 by")
    named(page, "right").click()
    expect(page.locator("#detail")).to_contain_text("Number 42 by")
    named(page.locator("#detail"), "bad").click()
    named(page, "right").click()
    expect(page.locator("#detail")).to_contain_text("Number 43 by")
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("open="))
    page.reload()
    expect(page.locator("#marks")).to_contain_text("2 new marks")
    assert ids_on(page, "main .tile") == ranking
    named(page, "refine").click()
    shows(page, found(app.index, [2, first], unlike=second))
    expect(page.locator("#marks")).to_be_empty()


@pytest.mark.parametrize("by_touch", [False, True])
def test_a_double_press_does_not_take_a_label_back(browser, app, by_touch):
    with watched_page(browser, **(PHONE if by_touch else {})) as page:
        page.goto(f"{app.address}#view=audit&kind=conflicts")
        accept = named(page, "accept").first
        accept.scroll_into_view_if_needed()
        # The second half comes once the first has had its effect, and is aimed at what that has put there.
        page.evaluate("Object.defineProperty(Event.prototype, 'timeStamp', {get: () => 1})")
        spot = middle(accept)
        page.touchscreen.tap(*spot) if by_touch else page.mouse.click(*spot)
        expect(named(page, "tab:corrected")).to_have_text("Corrected 1")
        expect(named(page, "tab:corrected")).to_be_visible()
        back = named(page, "Take back")
        back.evaluate(
            """(button, [x, y]) => {
                const { left, top, width, height } = button.getBoundingClientRect();
                button.style.translate = `${x - left - width / 2}px ${y - top - height / 2}px`;
            }""",
            spot,
        )
        if by_touch:
            page.touchscreen.tap(*spot)
        else:
            page.mouse.down(click_count=2)
            page.mouse.up(click_count=2)
        page.wait_for_timeout(300)
        assert len(app.index.corrections()) == 1
        back.press("Enter")
        expect(named(page, "tab:corrected")).to_be_hidden()


def test_back_and_reload_keep_the_place_beneath_the_details(page, app):
    ids = [hit.id for hit in app.index.browse(limit=999)]
    shows(page, ids[:120])
    tile(page, ids[119]).scroll_into_view_if_needed()
    press(page, ids[130], "Details")
    expect(named(page, "similar")).to_be_visible()
    top = tile(page, ids[130]).bounding_box()["y"]

    def is_in_place():
        expect(named(page, "left")).to_be_enabled()
        expect(tile(page, ids[130])).to_be_visible()  # The details may be drawn before the grid beneath them.
        settled(page)
        assert tile(page, ids[130]).bounding_box()["y"] == pytest.approx(top, abs=2)

    page.reload()
    is_in_place()
    named(page, "similar").click()
    shows(page, found(app.index, ids[130]))
    page.go_back()
    is_in_place()


def test_reload_keeps_a_late_group_of_a_review(page):
    named(page, "view:duplicates").click()
    named(page, "review:").nth(29).scroll_into_view_if_needed()
    named(page, "review:").nth(33).click()
    expect(page.locator("#review h2")).to_have_text("Group 34 of 36")
    page.reload()
    expect(page.locator("#review h2")).to_have_text("Group 34 of 36")


def test_menus_outlast_a_redraw(page):
    named(page, "view:clusters").click()
    expect(page.locator("a.cluster").first).to_be_visible()
    page.get_by_label("Clusters", exact=True).fill("5")
    page.get_by_label("Algorithm").click()
    expect(page.locator("a.cluster")).to_have_count(5)
    with page.expect_request_finished(lambda request: "/api/values" in request.url):
        page.evaluate("dispatchEvent(new Event('refresh'))")
    settled(page)
    expect(page.locator("select[name=algorithm]:open")).to_have_count(1)


def test_the_notice_of_changes_stays_while_the_indexing_goes_on(page, app, monkeypatch):
    tile(page, 2).click()
    shows(page, found(app.index, 2))
    # As in a slow run, the index changes only now and then.
    looks = itertools.count()
    monkeypatch.setattr(app.index, "edition", lambda: str(next(looks) // 3))
    monkeypatch.setattr(app.indexer._activity, "indexing", lookalike.web.jobs.Status("Indexing", 1, 9))
    come_back(page)
    notice = named(page, "Update").element_handle()
    seen = next(looks)
    until(page, lambda: come_back(page) or next(looks) > seen + 40, True)
    assert notice.evaluate("button => button.isConnected")
