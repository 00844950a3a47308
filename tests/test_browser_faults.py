"""Each kind of fault that a page can have: dead controls, stale content, wrong counts, silence and lost places."""

import csv
import itertools
import re
import shutil
import threading

import pytest
from helpers import labelled_folder, save, scene
from pages import (
    PHONE,
    come_back,
    drop,
    expect,
    found,
    ids_on,
    mark,
    named,
    press,
    saved,
    send_words,
    settled,
    shows,
    state_of,
    tile,
    until,
    visiting,
    watched_page,
)
from scans import body, write_series
from serving import serving, serving_a_catalogue

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture
def blank(browser):
    with watched_page(browser) as page:
        yield page


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with serving_a_catalogue(tmp_path_factory.mktemp("site")) as client:
        yield client


@pytest.fixture
def page(blank, site):
    blank.goto(site.address)
    shows(blank, site.ids)
    return blank


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """A server of more images than one page holds."""
    folder = tmp_path_factory.mktemp("crowd")
    labelled_folder(folder / "images", classes=3, each=50)
    with lookalike.Index(folder / "index") as index:
        index.add(folder / "images", "classic", workers=1)
        with serving(index) as client:
            client.index = index
            yield client


@pytest.fixture
def own(blank, index, tmp_path):
    """The page on an index that the test may change. `own.reindex()` also sends the user back to the window."""
    blank.paths = labelled_folder(tmp_path / "images", classes=2, each=4)
    index.add(tmp_path / "images", "cedd", workers=1)
    blank.ids, blank.may_fail = [hit.id for hit in index.browse()], True
    blank.reindex = lambda: (index.add(workers=1), come_back(blank))
    with visiting(blank, index):
        shows(blank, blank.ids)
        yield blank


def focused_id(page):
    return page.evaluate("parseInt(document.activeElement.closest('.tile')?.dataset.key)")


# Dead or wrong controls


def test_find_similar_in_the_details_searches_and_selecting_text_does_not(page, site):
    press(page, site.ids[3], "Details")
    page.locator("#detail dd span").filter(has_text="kind0").click(click_count=3)
    assert "kind0" in page.evaluate("String(getSelection())")
    assert "where" not in state_of(page)
    named(page, "similar").click()
    shows(page, found(site.index, site.ids[3]))
    expect(page.locator("#detail")).to_be_hidden()


def test_a_second_press_takes_the_mark_off_the_same_picture(page, site):
    query, plain = site.ids[0], found(site.index, site.ids[0])
    tile(page, query).click()
    shows(page, plain)
    marked = plain[9]
    tile(page, marked).locator("a").focus()
    page.keyboard.type("--+r")
    shows(page, found(site.index, [query, marked]))
    assert focused_id(page) == marked
    page.keyboard.type("+r")
    shows(page, plain)
    assert focused_id(page) == marked


def test_no_mark_wipes_the_search(page, site):
    tile(page, site.ids[0]).click()
    shows(page, found(site.index, site.ids[0]))
    press(page, site.ids[0], "Details")
    expect(named(page, "similar")).to_be_visible()
    expect(page.locator("#detail :is(.good, .bad)")).to_have_count(0)
    for key in ("-", "+", "Escape"):
        page.keyboard.press(key)
    until(page, lambda: sorted(state_of(page)), ["image"])
    named(page, "brand").click()
    send_words(page, "jade")
    shows(page, by_words := found(site.index, text="jade"))
    mark(page, by_words[2], "Good")
    shows(page, found(site.index, by_words[2], text="jade"))
    named(page, "Clear").click()
    shows(page, by_words)


def test_the_right_column_keeps_its_own_reasons(page, site):
    tile(page, site.ids[2]).click()
    page.get_by_label("Compare with").select_option("cedd")
    right = page.locator("[data-side=right] .tile")
    right.first.hover()
    named(right.first, "info").click()
    expect(page.locator("#detail")).to_contain_text("Number 1 by cedd")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#detail")).to_contain_text("Number 2 by cedd")
    page.reload()
    expect(page.locator("#detail")).to_contain_text("Number 2 by cedd")
    page.locator(".slide:not([aria-current])").first.click()
    expect(page.locator("#detail")).to_contain_text(re.compile(r"Number (?!2 )\d+ by cedd"))


def test_a_filter_keeps_the_focus_and_unsent_text(page, site):
    page.get_by_role("searchbox").fill("half a thou")
    page.get_by_label("Value").fill("kind")
    suggestion = page.get_by_role("button", name="kind1").filter(has_text="6")
    suggestion.focus()
    page.keyboard.press("Enter")
    shows(page, site.ids[6:12])
    expect(suggestion).to_have_attribute("aria-pressed", "true")
    expect(suggestion).to_be_focused()
    named(page, "unfilter").focus()
    page.keyboard.press("Enter")
    shows(page, site.ids)
    expect(page.get_by_label("Field")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("half a thou")
    expect(page.get_by_label("Value")).to_have_value("kind")


# Stale content


def test_a_replaced_file_gets_its_new_thumbnail(own):
    picture = tile(own, own.ids[0]).locator("img")
    expect(picture).to_have_js_property("naturalWidth", 96)
    save(own.paths[0], scene(5, 50, 40))
    come_back(own)
    shows(own, own.ids[1:])
    own.reindex()
    expect(picture).to_have_js_property("naturalWidth", 50)


def test_duplicates_follow_the_files_the_index_and_the_drive(own, index, tmp_path):
    named(own, "view:duplicates").click()
    expect(own.locator("main")).to_contain_text("No duplicates")
    named(own, "view:search").click()
    for name in "ab":
        shutil.copy(own.paths[0], tmp_path / f"images/{name}.png")
    index.add(workers=1)
    named(own, "view:duplicates").click()
    expect(own.locator(".copies")).to_contain_text(re.compile("3 identical files.*kind0/00.png.*best"))
    own.paths[0].unlink()
    come_back(own)
    expect(own.locator(".copies")).to_contain_text(re.compile("2 identical files.*images/a.png.*best"))

    (tmp_path / "images").rename(tmp_path / "unplugged")
    come_back(own)
    expect(own.locator("#trouble")).to_contain_text("images is offline")
    expect(own.locator("main")).to_contain_text("Could not check 10 files")
    (tmp_path / "unplugged").rename(tmp_path / "images")
    come_back(own)
    expect(own.locator(".copies")).to_contain_text("2 identical files")
    expect(own.locator("#trouble")).to_be_empty()


def test_a_card_opens_its_own_cluster_after_indexing(own, index, tmp_path):
    own.goto(f"{own.url}#view=clusters&clusters=2")
    cards = own.locator("a.cluster")
    expect(cards).to_have_count(2)
    first, address = index.cluster(2).clusters[0], cards.first.get_attribute("href")
    other = 1 - int(first.prototype.path[-8])
    for number in range(6):
        save(tmp_path / f"images/more/{number}.png", scene(500 + number, kind=other))
    index.add(workers=1)
    now = next(each for each in index.cluster(2) if first.prototype.path in each.paths)
    assert now.number == 2
    own.goto(own.url.partition("#")[0] + address)
    shows(own, [member.id for member in now.members])


def test_indexing_during_a_scroll_repeats_and_skips_nothing(blank, index, tmp_path):
    first = save(tmp_path / "images/m.png", scene(1))
    for number in range(250):
        shutil.copy(first, first.with_name(f"m{number:03}.png"))
    index.add(tmp_path / "images", "cedd", workers=1)
    before = [hit.id for hit in index.browse(limit=999)]
    with visiting(blank, index):
        shows(blank, before[:120])
        blank.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
        for number in range(30):
            shutil.copy(first, first.with_name(f"a{number:03}.png"))
        index.add(workers=1)
        tile(blank, before[119]).scroll_into_view_if_needed()
        shows(blank, before[:240])
        top = tile(blank, before[119]).bounding_box()["y"]
        blank.evaluate("delete document.hidden")
        come_back(blank)
        expect(blank.locator(".heading")).to_contain_text("281 images")
        shown = ids_on(blank)
        assert shown == [hit.id for hit in index.browse(limit=len(shown))]
        assert tile(blank, before[119]).bounding_box()["y"] == pytest.approx(top, abs=200)


def test_a_rebuilt_index_is_noticed_and_no_other_picture_takes_the_querys_place(own, index, tmp_path):
    tile(own, own.ids[5]).click()
    shows(own, found(index, own.ids[5]))
    shutil.rmtree(index.folder)
    come_back(own)
    expect(own.locator("main")).to_contain_text("No images yet")
    with lookalike.Index(index.folder) as rebuilt:
        rebuilt.add(labelled_folder(tmp_path / "others", classes=1, each=9)[0].parent, "cedd", workers=1)
        come_back(own)
        expect(own.locator("main")).to_contain_text("that was made anew")
        named(own, "start").click()
        shows(own, [hit.id for hit in rebuilt.browse()])


def test_a_renamed_or_deleted_query_or_mark_leaves_a_working_search(own, index):
    query, good, bad = (own.paths[n] for n in (0, 1, 5))
    tile(own, own.ids[0]).click()
    shows(own, found(index, query))
    mark(own, own.ids[1], "Good")
    shows(own, found(index, [query, good]))
    mark(own, own.ids[5], "Bad")
    shows(own, found(index, [query, good], unlike=bad))
    query, good = query.rename(query.with_name("q.png")), good.rename(good.with_name("g.png"))
    own.reindex()
    shows(own, found(index, [query, good], unlike=bad))
    pixels = query.read_bytes()
    query.unlink()
    own.reindex()
    shows(own, found(index, [pixels, good], unlike=bad))
    bad.unlink()
    index.add(prune=True, workers=1)
    come_back(own)
    shows(own, found(index, good))
    expect(own.get_by_role("note")).to_contain_text("left out: 2")


def test_the_strip_does_without_slices_that_are_gone(blank, index, tmp_path):
    paths = write_series(tmp_path / "scans", body(1), 1)
    index.add(tmp_path / "scans", "cld", workers=1)
    blank.may_fail, details = True, blank.locator("#detail")
    with visiting(blank, index):
        press(blank, index.browse()[0].id, "Details")
        expect(details).to_contain_text("1 of 6")
        paths[1].unlink()
        blank.keyboard.press("]")
        expect(details).to_contain_text(re.compile("2 of 5.*slice2"))
        paths[3].rename(paths[3].with_name("renamed"))
        index.add(workers=1)
        blank.keyboard.press("]")
        expect(details).to_contain_text(re.compile("3 of 5.*renamed"))


@pytest.mark.parametrize("by_keyboard", [False, True])
def test_a_ranking_says_that_it_is_behind_while_the_index_keeps_changing(
    own, index, monkeypatch, by_keyboard
):
    tile(own, own.ids[0]).click()
    shows(own, before := found(index, own.ids[0]))
    editions = itertools.count()
    monkeypatch.setattr(index, "edition", lambda: str(next(editions)))
    save(own.paths[0].with_name("new.png"), scene(50, kind=0))
    own.reindex()
    expect(own.locator("#news")).to_contain_text("from before the latest changes")
    assert ids_on(own) == before
    if by_keyboard:
        named(own, "Update").press("Enter")
    else:
        named(own, "Update").click()
    shows(own, found(index, own.ids[0]))


def test_the_csv_is_the_list_on_the_screen(own, index):
    tile(own, own.ids[0]).click()
    shows(own, listed := found(index, own.ids[0]))
    paths = [index.image(id).path for id in listed]
    own.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
    index.remove(paths[1])
    rows = csv.DictReader(saved(own, named(own, "csv:").click).read_text("utf-8-sig").splitlines())
    assert [row["path"] for row in rows] == paths


def test_a_slow_upload_does_not_replace_a_later_one(page, site):
    held = []
    page.route("**/api/uploads?", lambda route: held.append(route), times=1)
    page.set_input_files("#file", site.paths[0])
    until(page, lambda: len(held), 1)
    page.set_input_files("#file", site.paths[12])
    shows(page, later := found(site.index, site.paths[12]))
    address = page.url
    with page.expect_request_finished(lambda request: request == held[0].request):
        held[0].continue_()
    page.wait_for_timeout(200)
    assert (page.url, ids_on(page)) == (address, later)


# Wrong counts


def test_filter_values_count_under_the_filters_and_words_in_force(page, site):
    suggestions = page.locator(".suggestions button")
    page.get_by_role("button", name="kind1").click()
    page.get_by_label("Field").select_option("case")
    expect(suggestions).to_have_text(["c23", "c33"])
    named(page, "unfilter").click()
    send_words(page, "amber")
    expect(suggestions).to_have_text(["c13", "c01"])
    suggestions.last.click()
    expect(page.locator(".heading p")).to_have_text("1 result")


def test_a_click_on_a_filter_value_outlasts_a_redraw(page):
    page.get_by_role("button", name="kind1").hover()
    page.mouse.down()
    with page.expect_request_finished(lambda request: "/api/values" in request.url):
        page.evaluate("dispatchEvent(new Event('refresh'))")
    page.wait_for_timeout(200)
    page.mouse.up()
    expect(page.locator(".chip")).to_contain_text("kind1", timeout=10_000)


def test_counts_and_the_place_outlast_show_more_marks_and_reloading(blank, crowd):
    blank.goto(crowd.address)
    tile(blank, 1).click()
    expect(blank.locator(".heading p")).to_contain_text("The best 60 of 150 images")
    named(blank, "Show more").click()
    shows(blank, ranking := found(crowd.index, 1, k=120))
    tile(blank, ranking[100]).scroll_into_view_if_needed()
    tile(blank, ranking[100]).hover()
    height = blank.evaluate("scrollY")
    mark(blank, ranking[100], "Good")
    shows(blank, marked := found(crowd.index, [1, ranking[100]], k=120))
    assert blank.evaluate("scrollY") == pytest.approx(height, abs=2) and height > 1000
    blank.reload()
    shows(blank, marked)
    assert blank.evaluate("scrollY") == pytest.approx(height, abs=2)

    blank.get_by_label("Compare with").select_option("lbp")
    for k in (60, 120):
        both = [set(found(crowd.index, [1, ranking[100]], k=k, method=each)) for each in (None, "lbp")]
        expect(blank.get_by_role("note")).to_contain_text(f"have {len(both[0] & both[1])} results in common")
        named(blank, "Show more").click()
    expect(blank.locator(".heading p")).to_have_text(["150 results"] * 2)
    expect(named(blank, "Show more")).to_have_count(0)


# Silence, or the wrong message


def test_a_stopped_and_restarted_server_is_announced_and_an_upload_keeps_its_marks(blank, site):
    blank.may_fail = True
    with serving(site.index) as client:
        blank.goto(client.address)
        shows(blank, site.ids)
        blank.set_input_files("#file", site.query)
        shows(blank, found(site.index, site.query))
        mark(blank, site.ids[0], "Bad")
        shows(blank, marked := found(site.index, site.query, unlike=site.ids[0]))
    come_back(blank)
    expect(blank.locator("#trouble")).to_contain_text("does not answer")
    named(blank, "csv:").click()
    expect(blank.locator("#toast")).to_contain_text("does not answer")
    with serving(site.index, client.base_url.port) as again:
        come_back(blank)
        expect(blank.locator("#trouble")).to_contain_text("has been restarted")
        blank.evaluate("token => { localStorage['token /'] = token }", again.token)  # as another tab would
        come_back(blank)
        expect(blank.locator("main")).to_contain_text("add the picture again")
        expect(blank.locator("#trouble")).to_be_empty()
        blank.set_input_files("#file", site.query)
        shows(blank, marked)


def test_a_page_without_the_token_says_what_to_do(blank, site):
    blank.may_fail = True
    blank.goto(f"{site.base_url}/?token=wrong#where=case%3Dc0")
    expect(blank.get_by_role("heading")).to_have_text("This page needs its token")
    for token, answer in (("wröng", re.compile("missing or wrong")), (site.token, "")):
        blank.get_by_label("Token").fill(token)
        named(blank, "enter").click()
        expect(blank.locator("#toast")).to_have_text(answer)
    shows(blank, site.ids[:3])


def test_a_file_or_folder_without_a_picture_gets_advice_for_people(page, tmp_path):
    page.may_fail = True
    page.set_input_files("#file", {"name": "notes.json", "mimeType": "application/json", "buffer": b"{}"})
    expect(page.locator("#toast")).to_contain_text("notes.json: not an image")
    (tmp_path / "notes.txt").write_text("words")
    drop(page, tmp_path)
    expect(page.locator("#toast")).to_contain_text("no picture among those files")


def test_stepping_the_number_of_clusters_queues_no_jobs(page, site, monkeypatch):
    release, asked, cluster = threading.Event(), [], site.index.cluster

    def slow(clusters, **options):
        asked.append(clusters)
        assert release.wait(60)
        return cluster(clusters, **options)

    monkeypatch.setattr(site.index, "cluster", slow)
    try:
        for count in range(2, 14):
            with page.expect_response(re.compile(f"clusters={count}&")):
                page.goto(f"{site.base_url}/#view=clusters&clusters={count}")
    finally:
        release.set()
    expect(page.locator("a.cluster")).to_have_count(13)
    assert asked == [2, 13]


# Unreadable


def test_scans_and_copies_are_told_apart_and_nothing_needs_a_hover(browser, index, tmp_path):
    for number, patient in enumerate(["first", "second"], 1):
        write_series(tmp_path / f"all/{patient}/SE1", body(number, 2), number, StudyInstanceUID=f"1.{number}")
        write_series(tmp_path / f"all/{patient}/SE2", body(number + 2, 1), number + 2)
        save(tmp_path / f"all/{patient}/100CANON/IMG_0001.png", scene(1))
    rows = [f"{patient}/SE1/slice{n},7,cyst" for patient in ("first", "second") for n in (0, 1)]
    (tmp_path / "all/table.csv").write_text("\n".join(["file,Case number,diagnosis", *rows]))
    index.add(tmp_path / "all", ["cld", "ehd"], metadata=tmp_path / "all/table.csv", workers=1)
    scan = index.browse(where="diagnosis=cyst")[0].id
    with serving(index) as client, watched_page(browser, **PHONE) as page:
        page.goto(client.address)
        named(page, "options").tap()
        expect(page.locator(".suggestions button")).to_have_text(["CT6"])
        page.get_by_label("Field").select_option("folder")
        page.get_by_label("Value").fill("SE1")
        expect(page.locator(".suggestions span")).to_have_text(["first/SE1", "second/SE1"])

        named(tile(page, scan), "info").tap()
        expect(page.locator("#detail dl")).to_contain_text(re.compile("Diagnosiscyst.*Format.*Study"))
        assert not re.search("[0-9a-f]{32}", page.locator("#detail").inner_text())
        named(page, "sequence:case_number").tap()
        expect(page.locator(".sequence")).to_contain_text("1 of 4")
        named(page, "similar").tap()
        page.get_by_label("Compare with").select_option("ehd")
        expect(page.locator(".versus .tile").first).to_contain_text("⇄ 1")

        for view in ("library", "audit", "duplicates"):
            named(page, f"view:{view}").tap()
            expect(page.locator("h1")).to_have_text(view.title())
            settled(page)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        names = ["first/100CANON/IMG_0001.png", "second/100CANON/IMG_0001.png"]
        expect(page.locator(".copies").filter(has_text="IMG").locator("strong")).to_have_text(names)
