"""The command as docs/server.md runs it: behind nginx with TLS, under load, and at a stop."""

import http.client
import os
import re
import signal
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from helpers import labelled_folder, save, scene
from imitations import without_workers
from servers import free_port, listens, program, running
from serving import TOKEN, WRITE_TOKEN, client_of, eventually, serving

import lookalike

MANUAL = (Path(__file__).parents[1] / "docs/server.md").read_text()
TOKENS = {"LOOKALIKE_TOKEN": TOKEN, "LOOKALIKE_WRITE_TOKEN": WRITE_TOKEN}
WRITER = {"Authorization": f"Bearer {WRITE_TOKEN}"}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and /proc")


def block(language):
    [text] = re.findall(f"^```{language}\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    return text


@contextmanager
def command(folder, *options):
    """A client of `lookalike serve`, which knows its `process` and its `log`."""
    arguments = [
        sys.executable,
        "-m",
        "lookalike",
        "serve",
        "--port",
        "0",
        "--index",
        folder / "index",
        *options,
    ]
    with (
        open(folder / "log", "w") as log,
        subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | TOKENS
        ) as process,
    ):
        try:
            with client_of(process.stdout.readline().strip(), TOKEN) as client:
                client.process, client.log = process, folder / "log"
                yield client
        finally:
            process.kill()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The tests that use it run in order, and the last stops it."""
    folder, port = tmp_path_factory.mktemp("site"), free_port()
    paths, url = labelled_folder(folder / "photos", classes=2, each=4), f"https://127.0.0.1:{port}/pictures/"
    with pytest.MonkeyPatch.context() as patch, lookalike.Index(folder / "index") as index:
        without_workers(patch)
        index.add(folder / "photos", "cld")
        with command(
            folder, "--public-url", url, "--originals", "--workers", "2", "--rate-limit", "0"
        ) as client:
            yield SimpleNamespace(folder=folder, port=port, paths=paths, url=url, index=index, server=client)


@pytest.fixture(scope="module")
def nginx(site):
    folder, executable = site.folder, program("nginx")
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = "-keyout example.org.key -out example.org.pem"
    subprocess.run([program("openssl"), *f"{certificate} {files}".split()], cwd=folder, check=True)
    own = re.sub("/etc/ssl|/var/log/nginx", str(folder), block("nginx"))
    own = own.replace(" 443", f" 127.0.0.1:{site.port}").replace("8765", str(site.server.base_url.port))
    spools = "".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"user root; daemon off; master_process off; pid {folder}/pid; events {{}}\n"
        f"http {{ access_log off; {spools}\n{own} }}"
    )
    with running([executable, "-e", "stderr", "-c", folder / "nginx.conf"], lambda: listens(site.port)):
        yield ssl.create_default_context(cafile=folder / "example.org.pem")


def test_the_api_behind_nginx(site, nginx):
    picture = save(site.folder / "large.png", scene(5, 1500, 1000)).read_bytes().ljust(2_000_000)
    with httpx.Client(base_url=site.url, verify=nginx, trust_env=False) as client:
        assert [client.get(each).status_code for each in ("healthz", "api/info")] == [200, 401]
        assert client.get("openapi.json", params={"token": TOKEN}).json()["servers"] == [
            {"url": site.url[:-1]}
        ]
        assert client.put("api/items/a%2F%2F..%2Fb%20%25", content=picture, headers=WRITER).status_code == 201
        assert (
            client.post("api/search", content=picture, headers=WRITER).json()["hits"][0]["key"] == "a//../b %"
        )
        assert client.delete("api/items/a%2F%2F..%2Fb%20%25", headers=WRITER).status_code == 200
    for log in (site.server.log, site.folder / "lookalike.log"):
        assert "DELETE" in eventually(lambda log=log: "DELETE" in (text := log.read_text()) and text)
        assert TOKEN not in log.read_text() and WRITE_TOKEN not in log.read_text()


def loaded(page):
    return page.locator("main .tile img").evaluate_all("all => all.filter(each => each.naturalWidth).length")


def test_the_page_behind_nginx(browser, site, nginx):
    from pages import named, saved, until

    with closing(browser.new_context(ignore_https_errors=True)) as context:
        asked, page = [], context.new_page()
        context.on("response", lambda reply: asked.append((reply.url, reply.status)))
        page.goto(site.url[:-1])
        page.get_by_label("Token").fill(TOKEN)
        named(page, "enter").click()
        until(page, lambda: loaded(page), 8)
        signed_in = len(asked)
        page.set_input_files("#file", site.paths[5])
        page.locator("#panel img").first.wait_for()
        page.reload()
        until(page, lambda: loaded(page), 8)
        page.locator("main .picture").first.press("i")
        assert saved(page, named(page, "original").click).read_bytes() == site.paths[5].read_bytes()
        assert "photos/kind1" in page.inner_text("#detail")
        assert site.folder.name not in page.content()
    assert all(url.startswith(site.url) and status < 400 for url, status in asked[signed_in:]), asked


def test_another_server_on_the_host_gets_nothing_from_the_browser(browser, site):
    from pages import named, saved, until

    heard = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers.get("Cookie"))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as other,
        serving(site.index) as client,
        closing(browser.new_context()) as context,
    ):
        threading.Thread(target=other.serve_forever, daemon=True).start()
        first, second = context.new_page(), context.new_page()
        first.goto(client.address)
        until(first, lambda: loaded(first), 8)
        for path in ("", "api/info", "view/"):
            second.goto(f"http://127.0.0.1:{other.server_port}/{path}")
            assert second.evaluate("[document.cookie, localStorage.length]") == ["", 0]
        other.shutdown()
        assert len(heard) >= 3 and not any(heard)

        second.goto(first.url)  # A new tab, with no token in its address.
        until(second, lambda: loaded(second), 8)
        second.locator("main .picture").first.click()
        assert saved(second, named(second, "csv:").click).read_text("utf-8-sig").startswith("rank")
        assert second.goto(first.locator("main .tile img").first.evaluate("image => image.src")).status == 200


def test_the_shops_program(site, tmp_path):
    for name, seed in (("red", 1), ("dear", 1), ("sold", 1), ("other", 2), ("customer", 1)):
        save(tmp_path / f"{name}.jpg", scene(seed))
    rows = [
        "A/1,red.jpg,Red,20,3",
        "B 2,dear.jpg,Dear,80,1",
        "C,sold.jpg,Sold,5,0",
        "D,other.jpg,Other,9.5,1",
    ]
    (tmp_path / "products.csv").write_text("\n".join(["sku,photo,name,price,stock", *rows]))
    site.index.put("C", tmp_path / "sold.jpg", {"product": "Sold", "price": 5})
    assert len(block("python").splitlines()) <= 20
    source = block("python").replace("8765", str(site.server.base_url.port))
    env = os.environ | TOKENS | {"NO_PROXY": "127.0.0.1"}
    printed = subprocess.check_output([sys.executable, "-c", source], cwd=tmp_path, env=env, text=True)
    assert [(key, name, float(price)) for key, name, price in map(str.split, printed.splitlines())] == [
        ("A/1", "Red", 20),
        ("D", "Other", 9.5),
    ]
    assert site.index.delete(["A/1", "B 2", "C", "D"]) == 3


def workers_of(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    children = [int(pid) for each in lists for pid in each.read_text().split()]
    return [pid for pid in children if b"searcher_process" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def test_workers_answer_as_the_server_does_and_all_stop_cleanly(site):
    server, picture = site.server, save(site.folder / "new.png", scene(77)).read_bytes()

    def answers(*queries):
        with ThreadPoolExecutor(8) as clients:
            replies = clients.map(lambda query: server.post(f"/api/search?{query}", content=picture), queries)
            return [reply.json().get("hits") or reply.json()["detail"] for reply in replies]

    def have_started():
        if len(workers_of(server.process)) < 2:
            answers(*[""] * 8)
        return "lookalike_workers 2.0" in server.get("/metrics").text

    eventually(have_started)
    assert server.put("/api/items/new", content=picture, headers=WRITER).status_code == 201
    queries = ["k=1", "k=3&where=folder=kind1", "where=folder~site", "method=x"]
    alone = [answers(query)[0] for query in queries]
    assert (alone[0][0]["key"], alone[1][0]["path"][:13]) == ("new", "photos/kind1/")
    assert answers(*queries * 8) == alone * 8

    lost, kept = workers_of(server.process)
    os.kill(lost, signal.SIGKILL)
    eventually(lambda: "lookalike_workers 1.0" in server.get("/metrics").text)
    assert answers(*queries * 2) == alone * 2

    with closing(http.client.HTTPConnection("127.0.0.1", server.base_url.port, timeout=60)) as slow:
        headers = WRITER | {"Content-Length": len(picture), "Expect": "100-continue"}
        slow.request("PUT", "/api/items/last", headers=headers)
        assert slow.sock.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        eventually(lambda: not listens(server.base_url.port))
        slow.send(picture)
        assert slow.getresponse().status == 201
    assert server.process.wait(60) == 0
    assert site.index.get("last") and not os.path.exists(f"/proc/{kept}")
    assert "Traceback" not in server.log.read_text()


def test_a_server_that_may_write_makes_its_index(tmp_path):
    with command(tmp_path, "--host", "127.0.0.2") as client:
        assert client.base_url.host == "127.0.0.2"
        assert (client.get("/healthz").status_code, client.get("/api/images").json()["total"]) == (200, 0)
        assert client.delete("/api/items/a", headers=WRITER).status_code == 404
        assert (
            client.post("/api/search", content=save(tmp_path / "a.png", scene(1)).read_bytes()).json()["hits"]
            == []
        )
