"""Reviewing and moving copies in the owner's page."""

import csv
import shutil
from contextlib import closing

import pytest
from pages import come_back, expect, named, saved, until, watched_page
from serving import serving
from test_duplicates import EDITS, photo
from test_duplicates_moving import tree
from test_duplicates_spare import jpeg, write

from lookalike.web import Indexer

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture
def photos(index, tmp_path):
    files = {
        f"{folder}/{name}.jpg": jpeg(photo(seed))
        for folder in ("new", "old")
        for seed, name in enumerate("ab")
    }
    files |= {"mail/a.jpg": jpeg(photo(0)), "new/crop.png": EDITS["cropped"](photo(1))}
    index.add(write(tmp_path / "photos", files), "cld", workers=1)
    return tmp_path / "photos"


@pytest.fixture
def app(index, photos):
    with closing(Indexer(index.folder)) as indexer, serving(index, indexer=indexer) as client:
        yield client


@pytest.fixture
def page(browser, app):
    with watched_page(browser) as page:
        visit(page, app)
        yield page


def visit(page, app, state="view=duplicates"):
    page.goto(app.address)
    named(page, "view:duplicates").wait_for()
    page.evaluate("state => { location.hash = state }", state)


def move_to(page, folder):
    named(page, "To a folder…").click()
    expect(named(page, "path")).not_to_have_value("")
    named(page, "path").fill(str(folder))
    named(page, "Move here").click()
    expect(page.locator("#toast")).to_contain_text("Moved")


def test_a_new_tab_the_counts_and_the_csv_obey_a_choice_through_a_rename(browser, app, page, index, photos):
    named(page, "review:").last.click()
    page.locator(".pane", has_text="old/b.jpg").get_by_role("button", name="Keep only this").click()
    expect(page.locator(".heading")).to_contain_text("3 spare files, 1 chosen by you")
    named(page.locator("#review"), "close").click()
    rows = csv.DictReader(saved(page, named(page, "csv:").click).read_text("utf-8-sig").splitlines())
    assert {row["path"]: row["choice"] for row in rows}[str(photos / "old/b.jpg")] == "keep"
    page.goto("about:blank", wait_until="commit")
    (photos / "old/b.jpg").rename(photos / "old/renamed.jpg")
    index.add(workers=1)
    with watched_page(browser) as tab:
        visit(tab, app)
        expect(tab.locator(".caption", has_text="renamed.jpg")).to_contain_text("keep · your choice")
        named(tab, "move").click()
        expect(tab.locator(".question li").first).to_have_text(f"2 filesfrom {photos / 'new'}")
        move_to(tab, photos.with_name("away"))
    assert sorted(tree(photos)) == ["new/a.jpg", "old/renamed.jpg"]


def test_a_filter_limits_the_move(app, page, photos):
    visit(page, app, "view=duplicates&where=folder%3Dmail")
    expect(page.locator(".heading")).to_contain_text("1 group · 1 spare file ")
    expect(page.locator(".caption", has_text="old/a.jpg")).to_contain_text("stays, by the filter")
    named(page, "move").click()
    move_to(page, photos.with_name("away"))
    assert list(tree(photos.with_name("away"))) == ["photos/mail/a.jpg"]


@pytest.mark.parametrize("pause", [0, 1500])
def test_a_double_click_on_undo_takes_back_one_run(page, index, photos, pause):
    for folder in "old", "mail":
        index.duplicates(where=f"folder={folder}", move_to=photos.with_name("away"))
    come_back(page)
    expect(page.locator(".heading")).to_contain_text("0 spare files")
    for clicks in 1, 2:
        named(page, "Undo the last move").dispatch_event("click", {"detail": clicks})
        page.wait_for_timeout(pause)
    expect(page.locator(".heading")).to_contain_text("1 spare file ")
    assert [each.path for each in index.undo(dry_run=True).moved] == [
        str(photos / f"old/{name}.jpg") for name in "ba"
    ]


def test_a_second_card_at_the_same_path_gets_its_own_verdicts(app, page, tmp_path):
    def verdicts():
        return page.locator(".tabs").last.locator("a").all_text_contents()

    card = write(tmp_path / "card", {"DCIM/1.jpg": jpeg(photo(0))})
    visit(page, app, f"view=lookup&folder={card}")
    until(page, verdicts, ["In the collection 1"])
    shutil.rmtree(card)
    write(card, {"DCIM/1.jpg": jpeg(photo(7))})
    until(page, verdicts, ["New 1"])
