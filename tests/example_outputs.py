"""What the manual's commands must print and write, by command and output format, on the `desk` of `test_docs.py`.

The desk has three classes of six pictures, each with a palette of its own. `query.jpg` has that of the birds.
"""

import itertools
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

COPY = "photos/birds/spare.jpg"
"""The one duplicate among the photos."""
PICTURE_OPTIONS, FILE_OPTIONS = ("--sheet", "--dendrogram"), ("--csv", "--plot")
FOLDER_OPTIONS = "--copy-to", "--write-trec"
KEEP_A_BIRD_FIRST = {"-k", "--sheet", "--copy-to", "--explain", "--cutoff", "--any-orientation", "--unlike"}
"""With only these options, the best hit for `query.jpg` is known."""


@dataclass
class Printed:
    """One `lookalike` command of an example, and its standard output."""

    arguments: list[str]
    output: str
    desk: Path

    @property
    def options(self):
        return {each for each in self.arguments if each.startswith("-") and each != "-"}

    @property
    def operands(self):
        return list(itertools.takewhile(lambda each: each not in self.options, self.arguments[1:]))

    def values(self, *options):
        return [value for option, value in itertools.pairwise(self.arguments) if option in options]

    def table(self, *columns):
        """The rows of the first table that has these columns, each as a dictionary."""
        lines = iter(self.output.splitlines())
        header = next((line for line in lines if set(columns) <= set(cells(line))), None)
        assert header, f"There is no table of {columns}."
        rows = itertools.takewhile(lambda line: len(cells(line)) > 1, lines)
        return [dict(zip(cells(header), cells(line), strict=False)) for line in rows]


def cells(line):
    return re.split(r" {2,}", line.strip())


def check(printed):
    try:
        check_written_files(printed)
        if "--json" in printed.options:
            assert json.loads(printed.output)
        elif printed.options & {"--paths", "-0"}:
            paths = printed.output.split("\0" if "-0" in printed.options else "\n")[:-1]
            assert all(map(os.path.isfile, paths))
            assert paths or printed.arguments[0] == "audit"  # The desk has no splits, and so no leaks.
        elif printed.options & {"--each", "--help"} or printed.arguments[0] not in RULES:
            assert printed.output.strip()
        else:
            RULES[printed.arguments[0]](printed)
    except AssertionError as error:
        error.add_note(f"lookalike {' '.join(printed.arguments)}\n{printed.output}")
        raise


def check_written_files(printed):
    for name in printed.values(*PICTURE_OPTIONS):
        with Image.open(printed.desk / name) as picture:
            assert len(set(picture.convert("L").tobytes())) > 2
    for name in printed.values(*FILE_OPTIONS):
        assert (printed.desk / name).stat().st_size
    for name in printed.values(*FOLDER_OPTIONS):
        assert any((printed.desk / name).iterdir())


def index(printed):
    counts = {name: int(count) for count, name in re.findall(r"(\d+) (\w+)", printed.output.splitlines()[0])}
    assert counts["added"] + counts["updated"] + counts["unchanged"] > 0
    assert counts["skipped"] == 0
    if "--metadata" in printed.options:
        assert re.search(r"describes [1-9]\d* images", printed.output)


def search(printed):
    if "--cutoff" in printed.options and "--text" in printed.options and not printed.output:
        return  # The tests' network is random, and may find nothing so close.
    hits = printed.table("#", "score", "path")
    assert [int(hit["#"]) for hit in hits] == list(range(1, len(hits) + 1))
    assert 1 <= len(hits) <= int(next(iter(printed.values("-k")), 10))
    assert all(os.path.isfile(hit["path"]) for hit in hits)
    scores = [float(hit["score"]) for hit in hits]
    assert scores == sorted(scores, reverse=True)
    for field in printed.values("--show"):
        assert printed.table("path", *field.split(","))
    for field in printed.values("--vote"):
        assert re.search(rf"Vote on {field}: \w+ \d+%", printed.output)
    if printed.operands in (["query.jpg"], ["-"]) and printed.options <= KEEP_A_BIRD_FIRST:
        assert Path(hits[0]["path"]).parent.name == "birds"


def evaluate(printed):
    scores = {row["method"]: float(row["mAP"]) for row in printed.table("method", "mAP")}
    assert len(scores) >= max(1, len(printed.values("--method", "--run")))
    assert all(0 < score <= 100 for score in scores.values())
    assert scores.get("classic", 100) > 90


def duplicates(printed):
    if printed.options & {"--move-to", "--trash"}:
        if "--where" not in printed.options:
            assert [row["file"] for row in printed.table("file", "to")] == [str(printed.desk / COPY)]
    elif not printed.options & {"--similar", "--where"}:
        spare = re.findall(r" spare .*?  (/.*?)(?:  |$)", printed.output, re.MULTILINE)
        assert spare == ([] if "--keep" in printed.options else [str(printed.desk / COPY)])
        assert len(printed.table("verdict", "path")) == 2


def undo(printed):
    assert [row["file"] for row in printed.table("file", "from")] == [str(printed.desk / COPY)]
    assert (printed.desk / COPY).is_file()


def lookup(printed):
    statuses = {Path(row["path"]).name: row["status"] for row in printed.table("status", "path")}
    assert statuses
    if "card/" in printed.operands:
        assert (statuses["old.jpg"], statuses["new.jpg"]) == ("copy", "new")


def audit(printed):
    if "--only" not in printed.options and (printed.desk / COPY).exists():  # An example may have moved it.
        assert str(printed.desk / COPY) in printed.output


def cluster(printed):
    clusters = printed.table("cluster", "images", "prototype")
    assert all(os.path.isfile(row["prototype"]) for row in clusters)
    assert len(clusters) > 1
    for count in printed.values("-k"):
        assert len(clusters) == int(count)


def subset(printed):
    paths = {row["path"] for row in printed.table("#", "path")}
    assert len(paths) == int(printed.operands[0]) and all(map(os.path.isfile, paths))


def learn(printed):
    assert re.match(r"Learnt [3-9] classes", printed.output)


def label(printed):
    labels = {Path(row["path"]).name: row["label"] for row in printed.table("label", "confidence", "path")}
    assert labels and labels.get("query.jpg", "birds") == "birds"


def describe(printed):
    assert len({float(value) for value in printed.output.split()}) > 1


def compare(printed):
    values = {name: float(value) for name, value in map(cells, printed.output.splitlines())}
    assert abs(values["RMSE"] ** 2 - values["MSE"]) < 0.1


RULES = {
    rule.__name__: rule
    for rule in (
        index,
        search,
        evaluate,
        duplicates,
        undo,
        lookup,
        audit,
        cluster,
        subset,
        learn,
        label,
        describe,
        compare,
    )
}
