"""A detection set in the page: its boxes in the details, and its faults in the audit."""

import pytest
from label_sets import write, write_pictures, write_yolo
from pages import expect, found, named, press, shows, state_of, visiting, watched_page

NAME = "<b>chair</b>"


def test_boxes_lie_on_their_objects_and_search_and_the_audit_lists_the_strays(
    browser, index, tmp_path, inline_indexing
):
    write_pictures(data := tmp_path / "set")
    table = write_yolo(data)
    write(table, table.read_text().replace("chair", NAME))
    (data / "labels/val/4.txt").rename(data / "labels/val/stray.txt")
    index.add(data, "classic", metadata=table, workers=1)
    first, _, _, _, last = (hit.id for hit in index.browse())
    with watched_page(browser) as page, visiting(page, index):
        press(page, first, "Details")
        boxes = named(page, "box:")
        expect(boxes).to_have_text([NAME, NAME, "dining table"])
        frame, drawn = page.locator("#detail .frame").bounding_box(), boxes.first.bounding_box()
        shares = [(drawn[at] - frame[at]) / frame[side] for at, side in (("x", "width"), ("y", "height"))]
        assert [*shares, drawn["width"] / frame["width"]] == pytest.approx([0.25, 0.25, 0.5], abs=0.01)
        page.keyboard.press("b")
        expect(boxes.first).to_be_hidden()
        page.keyboard.press("b")
        boxes.nth(1).click()
        shows(page, found(index, first, region=(60, 40, 24, 16)))
        assert state_of(page)["region"] == ["60,40,24,16"]

        named(page, "view:audit").click()
        expect(page.locator("main")).to_contain_text("stray.txt")
        named(page, "tab:unlabelled").click()
        shows(page, [last])
        press(page, last, "Details")
        expect(page.locator("#detail")).to_contain_text("4.png")
        expect(boxes).to_have_count(0)
