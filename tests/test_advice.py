"""Advice is a cause and a remedy, which each front words for itself."""

import pickle
import shlex

import pytest
from helpers import labelled_folder, run
from serving import serving

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture
def filled(tmp_path):
    labelled_folder(tmp_path / "images", classes=2, each=2)
    with lookalike.Index(tmp_path / "my pictures.index") as index:
        index.add(tmp_path / "images", "cld")
        yield index


def test_the_command_that_an_error_gives_cures_it(filled):
    with pytest.raises(lookalike.LookalikeError) as refusal:
        filled.search(1, method="rgb + ehd")
    advice = refusal.value.advice
    assert (advice.remedy, "`" in advice.cause, str(refusal.value)) == ("method", False, advice)
    run(*shlex.split(advice.split("`")[1])[1:])
    assert filled.search(1, method=advice.value)[0].id == 1


def test_advice_crosses_to_another_process_whole():
    advice = lookalike.Advice.of("Which column?", "key", "COLUMN")
    copy = pickle.loads(pickle.dumps(lookalike.UsageError(advice))).advice
    assert (copy, copy.cause, copy.remedy, copy.value) == (advice, "Which column?", "key", "COLUMN")
    assert lookalike.UsageError("No remedy.").advice is None


def test_a_reply_holds_the_advice_of_its_error_and_of_its_notes(filled):
    with serving(filled) as client:
        refusal = client.get("/api/search", params={"text": "heron"})
        [advice] = refusal.json()["advice"]
        assert (refusal.status_code, advice["message"]) == (400, refusal.json()["detail"])
        assert (advice["cause"], advice["remedy"], advice["value"]) == (
            "The index has no text to search",
            "words",
            "813",
        )
        assert str(filled.folder) not in refusal.text
        audit = client.get("/api/audit", params={"labels": "format"}).json()
        assert [(each["remedy"], each["message"] in audit["notes"]) for each in audit["advice"]] == [
            ("labels", True)
        ]
        assert "advice" not in client.get("/api/search", params={"image": 1}).json()
