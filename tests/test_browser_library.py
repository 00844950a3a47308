"""The app's Library: removing a folder, and words in pictures."""

import re

from helpers import labelled_folder, lettered, save_frames
from pages import chromium, expect, named, press, saved, watched_page
from serving import opened

import lookalike


def test_corrections_are_counted_and_can_be_saved_before_their_folder_goes(tmp_path):
    paths = labelled_folder(tmp_path / "images", classes=2, each=3)
    with lookalike.Index(tmp_path / "index") as index:
        index.add([paths[0].parent, paths[-1].parent], "cld", workers=1)
        ids = [hit.id for hit in index.browse()]
        index.correct([*ids[:2], ids[-1]], "heron")
        with (
            opened(tmp_path, "--no-browser") as client,
            chromium() as browser,
            watched_page(browser) as page,
        ):
            page.goto(client.address)
            named(page, "view:library").click()
            remove, dialog = named(page, f"remove-folder:{paths[0].parent}"), page.locator("dialog.question")
            remove.click()
            expect(dialog).to_contain_text("2 corrected labels would be lost")
            file = saved(page, named(dialog, "Save the corrections").click)
            assert file.read_bytes() == index.corrections(removing=paths[0].parent).as_csv()

            # The user has not heard of this one.
            index.correct(ids[2], "egret")
            page.may_fail = True
            named(dialog, "Remove").click()
            expect(dialog.get_by_role("alert")).to_contain_text("3 corrected labels")
            assert len(index) == 6
            named(dialog, "Cancel").click()

            remove.click()
            expect(dialog).to_contain_text("3 corrected labels would be lost")
            named(dialog, "Remove").click()
            expect(remove).to_have_count(0)
        assert (len(index), [each.path for each in index.corrections()]) == (3, [str(paths[-1])])


def test_words_in_pictures_are_turned_on_outlined_and_turned_off(tmp_path):
    pages = [lettered("Annual report")[0], lettered("Harbour office")[0]]
    path = save_frames(tmp_path / "images/scan.tif", pages)
    with lookalike.Index(tmp_path / "index") as index:
        index.add(path.parent, "cld", workers=1)
        with (
            opened(tmp_path, "--no-browser") as client,
            chromium() as browser,
            watched_page(browser) as page,
        ):
            page.goto(client.address)
            named(page, "view:library").click()
            named(page, "on:ocr").click()
            expect(page.get_by_text("scans and signs. On.")).to_be_visible(timeout=60_000)
            page.goto(page.url.partition("#")[0] + "#text=office")
            press(page, index.browse()[0].id, "Details")
            outline = page.locator("#detail .region")
            expect(outline).to_be_visible()
            expect(page.locator("#detail img").first).to_have_attribute("src", re.compile("frame=1"))
            page.keyboard.press("Escape")
            named(page, "view:library").click()
            named(page, "off:ocr").click()
            named(page.locator("dialog.question"), "Turn off").click()
            expect(named(page, "on:ocr")).to_be_visible()
        assert not index.info()["text"]
