"""Putting and deleting over HTTP."""

import base64
import io
import json
import os
import subprocess
import sys
from urllib.parse import quote

import pytest
from helpers import save, scene
from PIL import Image
from servers import program
from serving import TOKEN, WRITE_TOKEN, serving

WRITER = {"Authorization": f"Bearer {WRITE_TOKEN}"}


def png(seed):
    Image.fromarray(scene(seed)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.fixture
def shop(index, inline_indexing):
    index.add(method="cld")
    with serving(
        index, token=TOKEN, write_token=WRITE_TOKEN, public_url="https://example.org/shop"
    ) as client:
        client.headers.update(WRITER)
        yield client


def keys(client):
    return sorted(hit.get("key", "") for hit in client.get("/api/images").json()["images"])


def test_a_picture_is_put_found_replaced_and_deleted(shop, index):
    assert shop.post("/api/search", content=png(1)).json()["hits"] == []
    first = shop.put("/api/items/a/b", params={"fields": '{"price": 12}'}, content=png(1))
    assert (first.status_code, first.json()) == (201, {"key": "a/b", "new": True})
    [hit] = shop.post("/api/search?where=price<20", content=png(1)).json()["hits"]
    assert (hit["key"], hit["score"]) == ("a/b", 1)
    assert (
        shop.put("/api/items/a%2Fb", files={"image": png(2)}, data={"fields": '{"price": 30}'}).status_code
        == 200
    )
    assert index.get("a/b").metadata["price"] == 30
    assert [shop.delete("/api/items/a/b").status_code for _ in range(2)] == [200, 404]


def test_any_text_is_a_key_of_its_own(shop):
    given = ["a", "a\n", "a/", "/a/b/c", "a//b", "a%2F", "../a", "?é #", "s3://bucket/a", "\ufffd"]
    for key in given:
        assert shop.put(f"/shop/api/items/{quote(key, safe='')}", content=png(1)).json() == {
            "key": key,
            "new": True,
        }
    assert keys(shop) == sorted(given)
    assert shop.delete("/api/items/%FF").status_code == shop.delete("/api/items?key=%FF").status_code == 400
    assert shop.delete("/api/items/a%0A").status_code == 200
    assert shop.delete("/api/items", params={"key": given[1:]}).json() == {"deleted": len(given) - 2}
    assert keys(shop) == ["a"]


def test_a_batch_keeps_its_good_pictures(shop, index):
    pictures = {"a": png(1), "/b/c/d": b"words", "e": png(2)}
    items = [
        {"key": key, "image": base64.encodebytes(data).decode(), "fields": {"n": 1}}
        for key, data in pictures.items()
    ]
    reply = shop.put("/api/items", json={"items": items}).json()
    assert (reply["added"], [each["key"] for each in reply["skipped"]]) == (2, ["/b/c/d"])
    assert index.get("e").metadata["n"] == 1


def test_bad_writes_are_told_their_cause_and_no_file_is_touched(shop, index, tmp_path):
    path = save(tmp_path / "mine/a.png", scene(1))
    index.add(path.parent)
    for reply, status, cause in [
        (shop.put("/api/items/a", content=str(path)), 400, "not an image"),
        (shop.put("/api/items/a", files={"image": (None, str(path))}), 400, "the file image"),
        (shop.put("/api/items", json={"items": [{"key": "a", "image": str(path)}]}), 400, "not base64"),
        (shop.put("/api/items/a?fields={", content=png(1)), 400, "not JSON"),
        (shop.put("/api/items/a?fields=[]", content=png(1)), 400, "a dict"),
        (shop.put("/api/items/a?price=3", content=png(1)), 422, "no parameter 'price'"),
        (shop.put(f"/api/items/{'a' * 1001}", content=png(1)), 400, "1,000"),
        (shop.put("/api/items", content=b"{", headers={"Content-Type": "application/json"}), 422, "JSON"),
        (shop.delete(f"/api/items/{quote(str(path), safe='')}"), 404, "no picture"),
        (shop.delete("/api/items"), 422, "key"),
    ]:
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert path.exists() and keys(shop) == [""]


def test_only_the_write_token_writes(shop, index):
    index.put("a", png(1))
    shop.headers.pop("Authorization")
    with serving(index, token=TOKEN) as reader:
        for method in ("PUT", "DELETE"):
            for route in ("/api/items/a", "/api/items?key=a", "/shop/api/items/a", "/api/%69tems/a"):
                statuses = [
                    shop.request(method, route, headers={"Authorization": f"Bearer {TOKEN}"}).status_code,
                    shop.request(method, route, params={"token": WRITE_TOKEN}).status_code,
                    reader.request(method, route, headers=WRITER).status_code,
                ]
                assert statuses == [403, 401, 401]
        assert "only reads" in reader.delete("/api/items/a").text
    assert index.get("a")


USES_THE_CLIENT = """
import base64, io, sys
from shop import AuthenticatedClient
from shop.api.items import delete_item, delete_items, put_item, put_items
from shop.api.search import search_by_upload
from shop.models import Batch, Item, ItemFieldsType0
from shop.types import File

client, picture = AuthenticatedClient(*sys.argv[1:], httpx_args={"trust_env": False}), sys.stdin.buffer.read()
print(put_item.sync("a/b c", client=client, body=File(io.BytesIO(picture)), fields='{"price": 5}').new)
item = Item("d", base64.b64encode(picture + b"0").decode(), ItemFieldsType0.from_dict({"price": 50}))
print(put_items.sync(client=client, body=Batch([item])).added)
found = search_by_upload.sync(client=client, body=File(io.BytesIO(picture)), where=["price<9"])
print([(hit.key, hit.metadata["price"]) for hit in found.hits])
print(delete_item.sync("a/b c", client=client).deleted, delete_items.sync(client=client, key=["d"]).deleted)
print(delete_item.sync("d", client=client).detail)
"""


def test_a_generated_client_puts_searches_and_deletes(shop, index, tmp_path):
    generator = program("openapi-python-client")
    (tmp_path / "schema.json").write_bytes(shop.get("/openapi.json").content)
    (tmp_path / "config.json").write_text(json.dumps({"post_hooks": []}))
    options = "generate --path schema.json --config config.json --meta none --output-path shop"
    subprocess.run([generator, *options.split()], cwd=tmp_path, check=True)
    python = os.path.join(
        os.path.dirname(os.path.realpath(generator)), "python"
    )  # It has the client's needs.
    command = [
        python if os.path.exists(python) else sys.executable,
        "-c",
        USES_THE_CLIENT,
        str(shop.base_url),
        WRITE_TOKEN,
    ]
    printed = subprocess.check_output(command, input=png(1), cwd=tmp_path).decode().splitlines()
    assert printed == ["True", "1", "[('a/b c', 5)]", "1 1", "The index has no picture of that key."]
    assert not len(index)
