"""Removing a folder in the app's Library."""

from helpers import labelled_folder
from pages import chromium, expect, named, saved, watched_page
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
