"""Tables as people and spreadsheets save them give the clean result, or a message that names the cause."""

import csv
import io
import random
import re
from datetime import date, datetime
from zipfile import ZipFile

import openpyxl
import pytest
from test_tables import Shelf

from lookalike.errors import LookalikeError
from lookalike.metadata.tables import rows, sheets, workbook
from lookalike.metadata.tables.sheets import Sheet, read_sheets
from lookalike.metadata.tables.values import standardised

pytestmark = pytest.mark.usefixtures("inline_indexing")

CLEAN = {"file": ["a.png", "b.png"], "my_note": ["x, y", "é"], "size": ["1", ""]}


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    [sheet] = read_sheets(tmp_path / "t.csv")
    return sheet


def meaning(*cells, name="value", delimiter=",", **others):
    sheet = Sheet(
        "t.csv", "", delimiter, [name], list(range(2, 2 + len(cells))), {name: list(cells), **others}
    )
    return standardised(sheet, name)


def book_of(path, **grids):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, grid in grids.items():
        sheet = book.create_sheet(name)
        for row in grid:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    "text",
    [
        'file,my_note,size\na.png,"x, y",1\nb.png,é,\n',
        "\ufeffFILE;My Note;Size\r\na.png;x, y;1\r\nb.png;e\u0301;\r\n",
        "file\tmy note\tsize\ra.png\tx, y\t1\rb.png\té",
        "sep=|\nfile|my note|size\na.png|x, y|1\nb.png|é|\n",
        'Cases, as of today\nExported:,2024-03-01,by hand\n\nfile,my note,size\n\na.png,"x, y",1\n,,\nb.png,é,\n',
        'Title,,,,\n,file,,my note,size,\n,a.png,,"x, y",1,\n,b.png,,é,,\n',
        ' file , my note , size \n a.png\u00a0, "x,\u00a0y" , 1 \n b.png , é , \n',
        ',file,my note,size\n0,a.png,"x, y",1\n1,b.png,é,\n',
        'file,my note,size\na.png,"x, y",1,\nfile,my note,size\nb.png,é,,\n',
    ],
)
def test_ways_to_save_one_table(tmp_path, text):
    assert read(tmp_path, text).columns == CLEAN


def test_unfamiliar_headers_below_a_title(tmp_path):
    sheet = read(tmp_path, "Sammlung\n\nDatei;Art;Größe, mm\na.png;image;1,5\nb.png;photo;2,5\n")
    assert (list(sheet.columns), sheet.numbers) == (["datei", "art", "grösse,_mm"], [4, 5])


def test_a_title_as_wide_as_the_table(tmp_path):
    for title in ("Stand:;März", "Export;01.03.2024"):
        assert list(read(tmp_path, f"{title}\nDatei;Notiz\na.png;x\n").columns) == ["datei", "notiz"]


def test_any_cells_survive_the_csv_module(tmp_path):
    rng = random.Random(0)
    for _ in range(200):
        notes = ["".join(rng.choices('ab,;\t"\n é|', k=rng.randint(0, 9))).strip() for _ in range(4)]
        stream = io.StringIO()
        rows = [["file", "note", "n"], *([f"{n}.png", note, n] for n, note in enumerate(notes))]
        csv.writer(stream, delimiter=rng.choice(",;\t")).writerows(rows)
        assert read(tmp_path, stream.getvalue()).columns["note"] == notes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,note\na.png,é\n".encode("cp1252"), "encoding"),
        ("file,note\na.png,x\n".encode("utf-16"), "encoding"),
        ("file,note\na.png,x\n".encode("utf-16-le"), "encoding"),
        ('file,note\na.png,"open\nb.png,x\n', "Row 2 .* quote"),
        ('file,note\n\na.png,"open\nb.png,"x"\n', "Row 3 .* quote"),
        ("file,note\na.png,x\nb.png,one, two\n", "Row 3 .* 3 cells but the header has 2"),
        ("file,note,size\na.png,x,1\nb.png,one, two,\nc.png,y,2\n", "Row 3 .* 4 cells"),
        ("file,Note,note\na.png,x,y\n", "two columns named"),
        ("", "no table"),
        (b"\xd0\xcf\x11\xe0 old", "save it as xlsx"),
        (b"PK\x03\x04 cut off", "damaged"),
    ],
)
def test_faults_are_named(tmp_path, text, cause):
    with pytest.raises(LookalikeError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.png,x\nb.png,y\n", "no header"),
        ("From,list.xlsx\nfile,note 1\na.png,x\n", "Row 2 .* header"),
        ('file,note,n\na.png,"open,1\nb.png,5",2\n', "Row 2 .* quote"),
    ],
)
def test_rows_are_not_lost_in_the_header_or_a_cell(index, tmp_path, text, cause):
    with pytest.raises(LookalikeError, match=cause):
        Shelf(index, tmp_path).fill("a.png", "b.png").load(text)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(sheets if limit == "MAX_BYTES" else rows, limit, 1)
    with pytest.raises(LookalikeError, match="limit"):
        read(tmp_path, "file,note\na.png,x\nb.png,y\n")


@pytest.mark.parametrize(
    "spelling",
    [
        "2024/3/25",
        "25.03.2024",
        "25/3/2024",
        "03/25/2024",
        "25-Mar-2024",
        "March 25th, 2024",
        "20240325",
        "2024年3月25日",
    ],
)
def test_dates(spelling):
    assert meaning(spelling, "", "unknown", name="study_date") == ["2024-03-25", "", "unknown"]


def test_times_keep_their_clock():
    cells = "3/25/2024 12:05 AM", "2024:03:25 13:05:09", "2024-03-25T13:05:09.25+02:00"
    assert meaning(*cells) == ["2024-03-25T00:05:00", "2024-03-25T13:05:09", "2024-03-25T13:05:09"]


def test_the_column_settles_the_order_of_day_and_month():
    assert meaning("01/02/2024", "13/02/2024")[0] == "2024-02-01"
    assert meaning("01/02/2024", "02/13/2024")[0] == "2024-01-02"
    for others in ([], ["2024-02-13"], ["13 Feb 2024"], ["13/02/2024", "02/13/2024"]):
        with pytest.raises(LookalikeError, match=r"'01/02/2024' in row 2 .* 2024-01-02 or 2024-02-01"):
            meaning("01/02/2024", *others)
    with pytest.raises(LookalikeError, match="1924-03-25 or 2024-03-25"):
        meaning("25/03/24", name="date")
    with pytest.raises(LookalikeError, match="day count"):
        meaning("45376", name="date")


def test_numbers():
    assert meaning("1,5", "1.234,5", "12.000", "−0,25", delimiter=";") == ["1.5", "1234.5", "12000", "-0.25"]
    assert meaning("1,5", "-0,25", delimiter="") == ["1.5", "-0.25"]
    assert meaning("1,5", "1.234,5") == ["1.5", "1234.5"]
    assert meaning("1,234.5", "12,000", "1 500", "n/a") == ["1234.5", "12000", "1500", "n/a"]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", ""])
@pytest.mark.parametrize(
    "cells",
    [
        ["(10,20)", "(3,4)"],
        ["(0.25)", "1.5-"],
        ["3.125", "2.5"],
        ["007"],
        ["3,4", "3,4,5"],
        ["255,128,100"],
        ["1.2.840.5", "1.2"],
        ["20240325"],
        ["1.2.24", "10/12/14"],
        ["555 123 456"],
        ["1,2", "left", "right", "both", "upper", "lower"],
    ],
)
def test_cells_stay_as_typed(cells, delimiter):
    assert meaning(*cells, delimiter=delimiter) == cells


@pytest.mark.parametrize("cells", [["1,2", "3"], ["1,234"], ["1.234", "1,5"], ["1,234", "1.234"]])
def test_a_comma_that_may_divide_a_list_is_kept_and_named(cells, caplog):
    assert meaning(*cells) == cells
    assert "could be one number or several" in caplog.text


@pytest.mark.parametrize("options", [{"delimiter": ";"}, {"other": ["1.234,5"]}])
def test_a_point_among_decimal_commas_is_not_guessed(options):
    with pytest.raises(LookalikeError, match=r"could be 1\.234 or 1234"):
        meaning("1.234", **options)


def test_a_cell_unlike_its_column_is_named(caplog):
    assert meaning("1.5", "(0.25)") == ["1.5", "(0.25)"]
    assert "'(0.25)' in row 3" in caplog.text


def test_quoted_cells_reach_the_index_as_typed(index, tmp_path):
    shelf = Shelf(index, tmp_path).fill("a.png", "b.png")
    shelf.load('file,point,labels,size\na.png,"(10,20)","1,2",3.125\nb.png,"(3,4)",3,1\n')
    stored = [shelf.field(name)["a.png"] for name in ("point", "labels", "size")]
    assert stored == ["(10,20)", "1,2", "3.125"]
    assert list(shelf.hits(where="labels=1,2")) == ["a.png"]
    with pytest.raises(LookalikeError, match="'1,2', which may or may not be one number"):
        shelf.hits(where="labels>1")


def test_workbook_cells_read_as_they_show(tmp_path):
    rows = [
        ["Title"],
        ["case", "finding", "date", "size"],
        [7, "cyst", date(2024, 2, 1), 0.1 + 0.2],
        [1234567.0, None, datetime(2024, 2, 1, 8, 30), True],
    ]
    book = book_of(tmp_path / "t.xlsx", cases=rows)
    book.active["A3"].number_format = "000"
    book.active.merge_cells("A1:D1")
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "t.xlsx")
    assert read_sheets(tmp_path / "t.xlsx")[0].columns == {
        "case": ["007", "1234567"],
        "finding": ["cyst", "cyst"],
        "date": ["2024-02-01", "2024-02-01T08:30:00"],
        "size": ["0.3", "TRUE"],
    }


def test_merges_belong_to_their_sheet_and_may_be_huge(tmp_path):
    grid = [["file", "note"], ["a.png", "x"], ["b.png"]]
    book = book_of(tmp_path / "t.xlsx", plain=grid, merged=grid)
    book["merged"].merged_cells.add("B2:XFD1048576")
    book.move_sheet("merged", -1)
    book.save(tmp_path / "t.xlsx")
    notes = {sheet.name: sheet.columns["note"] for sheet in read_sheets(tmp_path / "t.xlsx")}
    assert notes == {"merged": ["x", "x"], "plain": ["x", ""]}


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ('<c r="B2"><f>1+1</f><v>2</v></c>', "2"),
        ('<c r="B2" t="str"><f>""</f><v/></c>', ""),
        ('<c r="B2"><f t="shared" si="0"/></c>', None),
        ("<c s='0' r='B2'>\n<f>1+1</f>\n</c>", None),
    ],
)
def test_formulas_however_they_are_spelt(tmp_path, cell, shown):
    book_of(tmp_path / "plain.xlsx", cases=[["file", "size"], ["a.png", "=1+1"], ["b.png", 1]])
    with ZipFile(tmp_path / "plain.xlsx") as plain, ZipFile(tmp_path / "t.xlsx", "w") as edited:
        for name in plain.namelist():
            text = re.sub('<c r="B2".*?</c>', cell, plain.read(name).decode())
            # Some programs give the parts other names.
            edited.writestr(*(each.replace("workbook.xml", "workbook2.xml") for each in (name, text)))
    if shown is None:
        with pytest.raises(LookalikeError, match=r"formula in B2 .* no saved result"):
            read_sheets(tmp_path / "t.xlsx")
    else:
        assert read_sheets(tmp_path / "t.xlsx")[0].columns["size"] == [shown, "1"]


def test_workbooks_that_are_refused(tmp_path, monkeypatch):
    book_of(tmp_path / "t.xlsx", cases=[["file", "size"], ["a.png", "=1+1"]])
    with pytest.raises(LookalikeError, match=r"formula in B2 .* no saved result"):
        read_sheets(tmp_path / "t.xlsx")
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(LookalikeError, match="limit"):
        read_sheets(tmp_path / "t.xlsx")


def test_every_visible_sheet_that_names_images_is_loaded(index, tmp_path, caplog):
    shelf = Shelf(index, tmp_path).fill("a.png", "b.png")
    book = book_of(
        tmp_path / "t.xlsx",
        about=[["code", "meaning"], ["x", "unknown"]],
        first=[["file", "note"], ["a.png", "x"]],
        second=[["note", "file"], ["y", "b.png"], ["z", "gone.png"]],
        old=[["file", "note"], ["a.png", "outdated"]],
    )
    book["old"].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    report = index.add(metadata=tmp_path / "t.xlsx").table
    assert shelf.field("note") == {"a.png": "x", "b.png": "y"}
    assert report.unmatched == [{"row": 3, "value": "gone.png", "sheet": "second"}]
    assert "(sheet about) names no image" in caplog.text


def test_mangled_tables_load_or_get_a_message_of_one_line(index, tmp_path):
    shelf, rng = Shelf(index, tmp_path).fill("a.png", "b.png"), random.Random(0)
    pieces = [*',;\t"\n\r/.-²٣ ', "1,5", "1.234", "Mar", "9" * 5000, "sep=;\n", "a.png", "\ufeff"]
    loaded = 0
    for _ in range(150):
        text = 'file,date,size\na.png,25/03/2024,"1,234.5"\nb.png,1 Mar 2024,7\n'
        for place in rng.sample(range(len(text)), 2):
            text = text[:place] + rng.choice(pieces) + text[place + rng.randint(0, 3) :]
        try:
            loaded += shelf.load(text).images > 0
        except LookalikeError as error:
            assert "\n" not in str(error)
    assert 20 < loaded < 150
