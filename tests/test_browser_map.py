"""The map in the app."""

import re

import numpy as np
import pytest
from pages import clipboard, expect, named, until, watched_page
from serving import serving


@pytest.fixture
def page(browser, collection):
    with serving(collection[0]) as client, watched_page(browser) as page:
        page.goto(f"{client.address}#view=map")
        expect(page.locator(".heading")).to_contain_text("48 pictures")
        yield page


def spots_of(page, points):
    """Where they lie on the screen while the whole map shows."""
    box = named(page, "map").bounding_box()
    middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    return middle + (points - 0.5) * (min(box["width"], box["height"]) - 60)


def test_a_lasso_selects_what_lies_in_it(page, collection):
    found = collection[0].map()
    spots = spots_of(page, found.points)
    across = np.sort(spots[:, 0])
    gap = 10 + np.diff(across[10:-10]).argmax()
    (left, top), right, bottom = spots.min(axis=0) - 10, across[gap : gap + 2].mean(), spots[:, 1].max() + 10
    page.keyboard.down("Shift")
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in (right, top), (right, bottom), (left, bottom):
        page.mouse.move(*corner)
    page.mouse.up()
    named(page, "Copy paths").click()
    wanted = {hit.path for hit, (x, _) in zip(found.hits, spots, strict=True) if x < right}
    until(page, lambda: set(clipboard(page).splitlines()), wanted)


def test_zooming_uncovers_each_picture_and_a_click_opens_it(page, collection):
    found = collection[0].map(field="folder")
    spots = spots_of(page, found.points)
    crowded = (np.linalg.norm(spots[:, None] - spots, axis=2) + 1e9 * np.eye(48)).min(axis=1).argmin()
    page.mouse.move(*spots[crowded])
    page.mouse.wheel(0, -720)
    until(page, lambda: page.evaluate("JSON.parse(sessionStorage.map ?? '{}').zoom > 10"), True)
    page.reload()
    expect(named(page, "map")).to_have_attribute("data-thumbnails", re.compile("[2-9]"))
    page.mouse.click(*spots[crowded])
    expect(page.locator("#detail")).to_contain_text(found.values[crowded])
    expect(page.locator("#detail h2")).to_have_text(found.hits[crowded].path[-6:])


def test_a_field_colours_it_and_a_filter_thins_it(page):
    page.get_by_label("Colour by").select_option("folder")
    expect(page.locator(".legend li")).to_have_text(["kind0", "kind1", "kind2", "kind3"])
    named(page, "suggestion:").filter(has_text="kind2").click()
    expect(page.locator(".heading")).to_contain_text("12 pictures")
    expect(page.locator(".legend li")).to_have_text(["kind2"])
