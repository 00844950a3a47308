"""The page, as a user meets it in Chromium."""

import os
import re
import shutil

import pytest
from helpers import save, save_frames, scene
from pages import TILES, come_back, expect, mark, named, press, saved, shows, tile, visiting, watched_page
from pages import found as found_in
from scans import body, write_series
from serving import MARKUP, serving_a_catalogue

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with serving_a_catalogue(tmp_path_factory.mktemp("site")) as client:
        yield client


@pytest.fixture
def page(browser, site):
    with watched_page(browser) as page:
        page.goto(site.address)
        shows(page, site.ids)
        yield page


def found(site, *arguments, **options):
    return found_in(site.index, *arguments, **options)


def test_search_by_upload_survives_reload_and_back(page, site):
    assert "token" not in page.url
    with page.expect_file_chooser() as chooser:
        page.locator(".dropzone").click()
    chooser.value.set_files(site.query)
    shows(page, found(site, site.query))
    page.reload()
    shows(page, found(site, site.query))
    expect(page.get_by_alt_text("The query")).to_have_js_property("naturalWidth", 960)
    tile(page, site.ids[14]).click()
    shows(page, found(site, site.ids[14]))
    page.go_back()
    shows(page, found(site, site.query))
    page.go_back()
    shows(page, site.ids)


@pytest.mark.parametrize(
    "event",
    ["new DragEvent('drop', {dataTransfer: data})", "new ClipboardEvent('paste', {clipboardData: data})"],
    ids=["drop", "paste"],
)
def test_search_by_drop_and_paste(page, site, event):
    script = f"""bytes => {{
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], "query.png"));
        dispatchEvent({event});
    }}"""
    page.evaluate(script, list(site.paths[8].read_bytes()))
    shows(page, found(site, site.paths[8]))


def test_feedback(page, site):
    query, good, bad = site.ids[0], site.ids[7], site.ids[1]
    tile(page, query).click()
    shows(page, found(site, query))
    mark(page, good, "Good")
    shows(page, found(site, [query, good]))
    mark(page, bad, "Bad")
    shows(page, found(site, [query, good], unlike=bad))
    page.get_by_role("button", name="Remove this good example").click()
    shows(page, found(site, query, unlike=bad))


def test_a_dragged_region_is_in_full_size_pixels(page, site):
    page.set_input_files("#file", site.query)
    shows(page, found(site, site.query))
    expect(page.locator(".query")).to_have_attribute("style", re.compile("--ratio"))
    box = page.locator(".query").bounding_box()
    page.mouse.move(box["x"] + 0.75 * box["width"], box["y"] + 0.5 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.25 * box["width"], box["y"] - 30)
    page.mouse.up()
    expect(page).to_have_url(re.compile("region="))
    region = [int(part) for part in re.search("region=([^&]*)", page.url)[1].split("%2C")]
    assert region == pytest.approx([240, 0, 480, 320], abs=5)
    shows(page, found(site, site.query, region=region))
    page.get_by_role("button", name="Use it all").click()
    shows(page, found(site, site.query))


def test_filters_and_words(page, site):
    page.get_by_role("button", name="kind1").click()
    shows(page, site.ids[6:12])
    page.get_by_label("Field").select_option("instance")
    page.get_by_label("Relation").select_option("at least")
    page.get_by_label("Value").fill("10")
    page.keyboard.press("Enter")
    shows(page, [site.ids[6], site.ids[9]])
    page.get_by_role("searchbox").fill("slate")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Nothing found")).to_be_visible()
    page.get_by_role("button", name="Clear the filters").click()
    shows(page, found(site, text="slate"))


def test_a_caption_full_of_markup_stays_text(page, site):
    page.get_by_label("Field").select_option("caption")
    page.get_by_role("button", name=MARKUP).click()
    shows(page, site.ids[:1])
    expect(page.locator(".chip")).to_have_text(f"caption is {MARKUP}")
    page.get_by_role("searchbox").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(f"“{MARKUP}”")
    press(page, site.ids[0], "Details")
    expect(page.locator("#detail").get_by_text(MARKUP, exact=True)).to_be_visible()
    assert (page.locator("img[src=x]").count(), page.locator("script").count()) == (0, 1)


def test_two_methods_side_by_side_and_csv(page, site):
    tile(page, site.ids[2]).click()
    page.get_by_label("Compare with").select_option("cedd")
    page.get_by_label("Match mirrored and turned").check()
    rankings = [found(site, site.ids[2], method=each, any_orientation=True) for each in ("classic", "cedd")]
    assert rankings[0] != rankings[1]
    shows(page, rankings[0] + rankings[1], ".versus .tile")
    rows = saved(page, named(page, "csv:right").click).read_text("utf-8-sig").splitlines()[1:]
    assert [row.split(",")[2] for row in rows] == [site.index.image(id).path for id in rankings[1]]


def test_by_keyboard_alone(page, site):
    page.locator(".picture").first.focus()
    for key in ("ArrowDown", "ArrowUp", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    shows(page, found(site, site.ids[1]))
    page.keyboard.press("i")
    details = page.locator("#detail")
    expect(details).to_contain_text(re.compile("01.png.*Why it matched.*Number 1 by classic.*correlogram"))
    page.keyboard.press("]")
    expect(details).to_contain_text(re.compile("Case3 of 3.*00.png"))
    page.keyboard.press("ArrowRight")
    expect(details).to_contain_text("Number 2 by classic")
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("open="))
    second = found(site, site.ids[1])[1]
    expect(tile(page, second).locator("a")).to_be_focused()
    page.keyboard.press("-")
    page.keyboard.press("r")
    shows(page, found(site, site.ids[1], unlike=second))
    page.locator(".query").focus()
    for key in ("ArrowRight", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("region=28%2C16%2C48%2C35"))


def test_errors_name_their_cause(page, site):
    page.may_fail = True
    page.set_input_files("#file", {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"words"})
    expect(page.locator("#toast")).to_contain_text("notes.txt: not an image")
    page.goto(f"{site.base_url}/#image=1&method=neural")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("does not hold neural")
    page.get_by_role("link", name="Start over").click()
    shows(page, site.ids)


def test_clusters_on_a_narrow_dark_screen(page, site):
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.get_by_role("link", name="Clusters").click()
    page.get_by_role("link", name="Cluster 2").click()
    shows(page, [member.id for member in site.index.cluster().clusters[1].members])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("button", name="Light or dark").click()
    expect(page.locator("body")).to_have_css("background-color", light)


@pytest.mark.skipif(os.name != "posix", reason="the file's name has angle brackets")
def test_new_images_appear_scroll_in_and_show_as_duplicates(page, index, tmp_path):
    first = save(tmp_path / "images" / "<b>first.png", scene(1))
    index.add(tmp_path / "images", "cedd", workers=1)
    with visiting(page, index):
        expect(page.locator(TILES)).to_have_count(1)
        for number in range(130):
            shutil.copy(first, tmp_path / "images" / f"copy {number:03}.png")
        index.add(workers=1)
        come_back(page)
        expect(page.locator(".heading")).to_contain_text("131 images")
        expect(page.locator(TILES)).to_have_count(120)
        page.locator(TILES).last.scroll_into_view_if_needed()
        expect(page.locator(TILES)).to_have_count(131)
        page.get_by_role("link", name="Duplicates").click()
        expect(page.locator(".copies")).to_contain_text(
            re.compile("131 identical files.*images/<b>first.png")
        )


def test_a_hit_shows_the_frame_that_matched_and_searches_with_it(page, index, tmp_path):
    pages = [scene(seed, 96 + 32 * seed, 64) for seed in range(3)]
    save_frames(tmp_path / "images/book.tif", pages)
    save(tmp_path / "images/page.png", pages[2])
    index.add(tmp_path / "images", "classic")
    book, single = (hit.id for hit in index.browse())
    with visiting(page, index):
        tile(page, single).get_by_role("link").click()
        found = page.locator(f'.tile[data-key^="{book}-"][data-key$=":2"]')
        expect(found).to_contain_text("frame 2")
        expect(found.locator("img")).to_have_js_property("naturalWidth", 160)
        press(page, book, "Details")
        expect(page.locator("#detail")).to_contain_text("160 × 64 pixels · frame 2")
        page.keyboard.press("Escape")
        found.get_by_role("link").click()
        expect(found).to_contain_text("query")
        expect(page.get_by_alt_text("The query")).to_have_js_property("naturalWidth", 160)


def test_a_series_is_one_tile_until_every_slice_is_asked_for(page, index, tmp_path):
    for number in (1, 2):
        write_series(tmp_path / f"scans/{number}", body(number), number)
    index.add(tmp_path / "scans", "cld")
    with visiting(page, index):
        tile(page, 1).get_by_role("link").click()
        expect(page.locator(".tile")).to_contain_text(["6 slices", "6 slices"])
        expect(page.locator(".tile")).to_have_count(2)
        page.get_by_label("List every slice").check()
        expect(page.locator(".tile")).to_have_count(12)


def test_a_filter_by_contained_text(page, site):
    page.get_by_label("Field").select_option("caption")
    page.get_by_label("Relation").select_option("~")
    page.get_by_label("Value").fill("JADE")
    page.keyboard.press("Enter")
    shows(page, site.ids[6:12])
    expect(page.locator(".chip")).to_have_text("caption contains JADE")


def test_a_server_that_only_reads_looks_up_a_folder_and_offers_no_change(page, site, tmp_path):
    shutil.copy(site.paths[4], save(tmp_path / "card/DCIM/new.png", scene(999)).with_name('known "1".png'))
    for view, heading in ("library", "Library"), ("audit", "Audit"), ("duplicates", "Duplicates"):
        named(page, f"view:{view}").click()
        expect(page.locator("h1")).to_have_text(heading)
        expect(
            page.locator("main button").filter(has_text=re.compile("Add|Remove|Turn|Learn|Undo"))
        ).to_have_count(0)
    named(page, "tab:lookup").click()
    with page.expect_file_chooser() as chooser:
        named(page, "Choose a folder").click()
    chooser.value.set_files(tmp_path / "card")
    expect(page.locator(".copies")).to_contain_text("DCIM/new.png")
    expect(page.get_by_alt_text("new.png")).to_have_js_property("naturalWidth", 96)
    named(page, "tab:copy").click()
    expect(page.locator(".copies")).to_contain_text('DCIM/known "1".png')
    shows(page, [site.ids[4]])
