"""Jobs that the app finishes without a terminal, and what it does of what it was asked."""

import os
import re
import shutil
import zipfile
from contextlib import closing, contextmanager

import pytest
import videos
from helpers import labelled_folder, save, scene
from pages import (
    TILES,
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
    shows,
    state_of,
    tile,
    until,
    visiting,
    watched_page,
)
from scans import body, write_series, write_volume
from serving import eventually, serving

from lookalike.web import Indexer

pytestmark = pytest.mark.usefixtures("inline_indexing")

# Python runs this in every process that it starts.
ENDLESS_DOWNLOAD = """
import sys, time
if "lookalike.web.indexer_process" in sys.orig_argv:
    from lookalike.networks import checkpoints
    def fetch(model, name):
        bar = checkpoints.download_bar(model.name, model.megabytes)(total=10**9)
        while True:
            bar.update(10**6)
            time.sleep(0.3)
    checkpoints._fetch = fetch
"""


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


@pytest.fixture
def paths(index, tmp_path):
    paths = labelled_folder(tmp_path / "images", classes=2, each=4)
    index.add(tmp_path / "images", "classic")
    return paths


@contextmanager
def owning(page, index, state="", methods=None):
    with (
        closing(Indexer(index.folder, methods)) as indexer,
        serving(index, indexer=indexer) as client,
        closing(page),
    ):
        page.goto(f"{client.address}#{state}")
        yield indexer


def answer(page, label, path):
    dialog = page.locator(".question")
    expect(named(dialog, "path")).not_to_have_value("")
    named(dialog, "path").fill(str(path))
    named(dialog, label).click()
    expect(dialog).to_have_count(0)


def test_a_series_of_any_length_is_one_query(page, index, tmp_path):
    for number in (1, 2, 3):
        write_series(tmp_path / f"scans/{number}", body(number), number)
    index.add(tmp_path / "scans", "cld")
    outside = write_series(tmp_path / "outside", body(2, depth=30), 9)
    (tmp_path / "outside/README").write_text("No picture.")
    page.may_fail = True
    with visiting(page, index):
        expect(page.locator(TILES)).to_have_count(18)
        for give, count in (
            (lambda: page.set_input_files("#file", outside), 30),
            (lambda: drop(page, outside[0].parent), 31),
        ):
            give()
            expect(page.locator("#panel")).to_contain_text(f"One query of {count} files")
            expect(page.locator(TILES)).to_have_count(3)
            assert f"scans{os.sep}2" in index.image(ids_on(page)[0]).path
            expect(page.locator(".examples li")).to_have_count(0)
        expect(page.locator(".suggestions button")).to_have_text(["CT3"])

        page.get_by_label("Compare with").select_option("cld")
        expect(page.get_by_role("note")).to_contain_text("3 results in common")
        page.get_by_label("Compare with").select_option("")
        expect(page.locator(TILES)).to_have_count(3)
        press(page, last := ids_on(page)[-1], "Details")
        named(page, "similar").click()
        whole = index.search(os.path.dirname(index.image(last).path))
        expect(page.locator("#panel")).to_contain_text("the whole series")
        shows(page, [hit.id for hit in whole])
        expect(page.locator(".badges > :first-child")).to_have_text([f"{hit.score:.2f}" for hit in whole])
        page.get_by_label("List every slice").check()
        expect(page.locator(".suggestions button")).to_have_text(["CT18"])


def test_a_card_is_taken_in_after_a_mistyped_path(page, index, paths, tmp_path):
    new = [save(tmp_path / f"my card/{seed}.png", scene(seed)) for seed in (901, 902)]
    new[0].with_suffix(".xmp").write_text("<x:xmpmeta xmlns:x='adobe:ns:meta/'/>")
    shutil.copy(paths[0], tmp_path / "my card/known.png")
    page.may_fail = True
    with owning(page, index, "view=lookup"):
        named(page, "Choose a folder").click()
        answer(page, "Look it up", tmp_path / "my crad")
        expect(page.locator("main")).to_contain_text("my crad")
        named(page, "Choose a folder").click()
        expect(named(page, "path")).to_have_value(str(tmp_path / "my crad"))
        answer(page, "Look it up", f'"{new[0].parent}"')
        named(page, f"take:{new[1]}").uncheck()
        named(page, "import").click()
        answer(page, "Copy here", tmp_path / "images/taken")
        expect(page.locator("#toast")).to_contain_text("Copied 2 files")
    taken = {file.name: file.read_bytes() for file in (tmp_path / "images/taken").iterdir()}
    assert taken == {file.name: file.read_bytes() for file in new[0].parent.glob("901.*")}


def test_words_are_turned_on_where_they_are_typed(page, index, paths, tiny_models):
    page.may_fail = True
    with owning(page, index):
        send_words(page, "kind1")
        expect(named(page, "remedy:")).to_be_visible()
        named(page, "by-name").click()
        shows(page, [hit.id for hit in index.browse(paths=paths[4:])])
        named(page, "brand").click()
        send_words(page, "red bus")
        page.get_by_role("button", name="Turn on search by words (813 MB)").click()
        expect(page.locator(".heading")).to_contain_text("8 results")
        shows(page, found(index, text="red bus"))


@pytest.fixture
def endless_download(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(ENDLESS_DOWNLOAD)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("HF_HUB_CACHE", "LOOKALIKE_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "cache"))
    monkeypatch.delenv("LOOKALIKE_MODELS", raising=False)


def test_a_small_folder_shows_while_the_network_is_downloaded(page, index, tmp_path, endless_download):
    labelled_folder(tmp_path / "images", classes=1, each=2)
    with owning(page, index) as indexer:
        indexer.ask({"folders": str(tmp_path / "images")})
        expect(page.locator("#progress")).to_contain_text("Downloading")
        expect(page.locator(TILES)).to_have_count(2)


def test_a_download_holds_up_no_dialog_and_can_be_cancelled(page, index, paths, tmp_path, endless_download):
    save(tmp_path / "more/new.png", scene(9))
    with owning(page, index, "view=library", ["classic"]):
        named(page, "on:words").click()
        expect(page.locator("#progress")).to_contain_text("Downloading")
        named(page, "Add a folder").click()
        answer(page, "Add this folder", tmp_path / "more")
        expect(page.locator("main")).to_contain_text("morewaiting")
        named(page, "Cancel the download").click()
        expect(page.locator("main")).to_contain_text("more1 image")
        expect(page.locator("#progress")).to_be_empty()
        expect(named(page, "on:words")).to_be_visible()


def test_an_empty_choice_of_columns_loads_them_all(page, index, paths, tmp_path):
    (table := tmp_path / "table.csv").write_text("file,caption,owner\nkind0/00.png,a grey heron,Museum")
    index.add(metadata=table, columns="caption")
    with owning(page, index, "view=library"):
        named(page, "Add a table").click()
        answer(page, "Load this table", table)
        eventually(lambda: "owner" in index.info()["fields"])
        send_words(page, "herons")
        press(page, index.browse(paths=paths[0])[0].id, "Details")
        expect(page.locator("#detail")).to_contain_text(
            re.compile("Why it matched.*“herons?” is in its caption")
        )


def test_the_page_says_what_is_not_in_force(page, index, paths):
    with visiting(page, index):
        for _ in range(2):
            page.set_input_files("#file", paths[0])
            shows(page, found(index, paths[0]))
        expect(page.locator("#toast")).to_have_text("That is the query already.")
        page.get_by_role("searchbox").fill("heron")
        expect(page.locator("#words kbd")).to_be_visible()
        tile(page, index.browse(paths=paths[5])[0].id).click()
        expect(page.get_by_role("searchbox")).to_have_value("")
        expect(page.locator("#words kbd")).to_be_hidden()
        page.goto(f"{page.url}&window=40,300")
        named(page, "view:clusters").click()
        expect(page.locator("#window")).to_contain_text("40 / 300")


def test_a_sketch_outlasts_reloading(page, index, paths):
    middle = "[...document.querySelector('.easel canvas').getContext('2d').getImageData(240, 160, 1, 1).data]"
    with visiting(page, index):
        named(page, "Paint a sketch").click()
        named(page, "paint:red").click()
        named(page, "easel").click()
        named(page, "Search with it").click()
        expect(page.locator("h1")).to_have_text("Similar images")
        page.reload()
        named(page, "Paint a sketch").click()
        expect(named(page, "easel")).to_be_visible()
        assert page.evaluate(middle) == pytest.approx([255, 0, 0, 255], abs=8)


def test_a_selection_leaves_out_what_is_rejected_or_deleted(page, index, paths):
    ids, page.may_fail = [hit.id for hit in index.browse()], True
    with visiting(page, index):
        tile(page, ids[0]).click()
        shows(page, found(index, ids[0]))
        mark(page, ids[7], "Bad")
        shows(page, found(index, ids[0], unlike=ids[7]))
        press(page, ids[6], "Bad")
        press(page, ids[1], "Select")
        named(page, "Select all shown").click()
        expect(page.locator("#selection")).to_contain_text("6 selected")
        paths[2].unlink()
        with zipfile.ZipFile(saved(page, named(page, "Save as JPEGs").click)) as archive:
            assert len(archive.namelist()) == 5
        expect(page.locator("#selection")).to_contain_text("5 selected")


def test_a_cluster_outlasts_its_prototype(page, index, paths):
    first, page.may_fail = index.cluster(2).clusters[0], True
    with visiting(page, index):
        page.goto(f"{page.url}#view=clusters&clusters=2")
        named(page, "cluster:1").click()
        shows(page, [member.id for member in first.members])
        index.remove(first.prototype.path)
        come_back(page)
        until(page, lambda: set(ids_on(page)), {each.id for each in first.members} - {first.prototype.id})
        index.remove([each.path for each in first.members if each.id != first.prototype.id])
        come_back(page)
        expect(page.get_by_role("note")).to_contain_text("These are the clusters now")
        expect(page.locator("a.cluster")).to_have_count(2)


def test_corrections_outlast_a_second_folder_with_the_same_classes(page, index, paths, tmp_path):
    index.correct(index.browse(paths=paths[0])[0].id, "kind1")
    for seed in range(800, 808):
        save(tmp_path / f"images/kind{seed % 2}/{('left', 'right')[seed // 804]}/{seed}.png", scene(seed))
    index.add()
    with owning(page, index, "view=audit"):
        expect(page.get_by_role("note").first).to_contain_text("Cannot tell which folders are the classes")
        named(page, "tab:corrected").click()
        expect(page.locator("main")).to_contain_text("Labelled kind1")
        assert str(paths[0]) in saved(page, named(page, "Save the corrections").click).read_text("utf-8-sig")
        named(page, "remedy:").click()
        until(page, lambda: state_of(page).get("labels"), ["folder:2"])


def test_the_grid_marks_videos_and_volumes(page, index, tmp_path):
    write_volume(tmp_path / "all/a.nii", body(1))
    videos.write(tmp_path / "all/b.mp4", videos.shots([1, 2, 3]))
    save(tmp_path / "all/c.png", scene(1))
    index.add(tmp_path / "all", "cld")
    with visiting(page, index):
        expect(page.locator(".badges")).to_have_text(["6 slices", "▶ 0:03", ""])
