"""A smoke test in Firefox, over WebDriver BiDi, which Firefox speaks with no driver."""

import itertools
import json
import re
import shutil
import subprocess
from contextlib import closing, contextmanager

import pytest
from helpers import labelled_folder
from serving import eventually, serving
from websockets.sync.client import connect

from lookalike.web import Indexer

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = pytest.mark.skipif(not FIREFOX, reason="the smoke test needs firefox on PATH")

# All but loopback goes to a proxy that is not there, so the browser reaches no other host.
PREFERENCES = {"network.proxy.type": 1, "network.proxy.socks": "127.0.0.1", "network.proxy.socks_port": 9}
PREFERENCES |= {"network.proxy.socks_remote_dns": True, "network.proxy.failover_direct": False}


class Tab:
    def __init__(self, socket):
        self._socket, self._numbers, self.errors = socket, itertools.count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **parameters):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(60))).get("id") != number:
            if message["params"].get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def evaluate(self, expression):
        reply = self.send(
            "script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True
        )
        return reply["result"]

    def waits_for(self, selector, text=""):
        found = (
            f"[...document.querySelectorAll({selector!r})].find(each => each.textContent.includes({text!r}))"
        )
        return eventually(
            lambda: self.evaluate(f"document.querySelector('[aria-busy]') ? null : {found}").get("sharedId")
        )

    def click(self, selector, text=""):
        element = {"type": "element", "element": {"sharedId": self.waits_for(selector, text)}}
        actions = [
            {"type": "pointerMove", "x": 0, "y": 0, "origin": element},
            *({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")),
        ]
        self.send(
            "input.performActions",
            context=self.context,
            actions=[{"type": "pointer", "id": "mouse", "actions": actions}],
        )


@contextmanager
def firefox(profile):
    profile.mkdir()
    (profile / "user.js").write_text(
        "\n".join(f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in PREFERENCES.items())
    )
    command = [
        FIREFOX,
        "--headless",
        "--window-size=1300,900",
        "--profile",
        profile,
        "--remote-debugging-port",
        "0",
    ]
    log = profile / "log"
    with log.open("w") as messages, subprocess.Popen(command, stdout=messages, stderr=messages) as process:
        try:
            address = eventually(lambda: re.search(r"ws://\S+(?=\s)", log.read_text()))[0]
            with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


def test_searching_reviewing_and_moving(index, tmp_path, inline_indexing):
    paths = labelled_folder(tmp_path / "images", classes=2, each=4)
    shutil.copy(paths[0], tmp_path / "images/kind0/copy.png")
    index.add(tmp_path / "images", "classic")
    with (
        closing(Indexer(index.folder)) as indexer,
        serving(index, indexer=indexer) as client,
        firefox(tmp_path / "profile") as tab,
    ):
        tab.send("browsingContext.navigate", context=tab.context, url=client.address, wait="complete")
        tab.click("[name='Paint a sketch']")
        tab.click(".easel")
        tab.click("[name='Search with it']")
        tab.waits_for(".heading", "colours in the same places")
        tab.click(".tile .info")
        tab.click("[name=similar]")
        tab.waits_for(".tile", "query")
        for name in ("view:duplicates", "review:", "Move the marked", "To a folder"):
            tab.click(f"[name^='{name}']")
        tab.waits_for(".entries li")
        tab.evaluate(f"document.querySelector('[name=path]').value = {str(tmp_path / 'away')!r}")
        tab.click("[name='Move here']")
        tab.waits_for("main", "No duplicates")
        assert len(list(tmp_path.glob("away/**/*.png"))) == 1
        assert tab.errors == []
