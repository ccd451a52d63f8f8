"""A small finished workspace, and the service on a real port."""

import io
import json
import shutil
import socket
import threading
from contextlib import contextmanager
from functools import cache

import httpx
import uvicorn
from PIL import Image

from tests import wikis
from wikityper.app.cli import execute
from wikityper.app.service.app import create_app

MARKUP = '<img src=x onerror="document.title=1"> & <b>bold</b>'
FORMULA = '=1+1,"x";@y'
JAPANESE, ARABIC = "東京湾のカワセミ", "نهر النيل (مصر)"
TRAIN, TEST = range(1, 151), range(151, 201)
WRONG = {30: "river", 61: "bird", 92: "tree"}  # page 30 is a bird, 61 a tree and 92 a river
UNSURE = {250: MARKUP, 251: FORMULA, 252: "Émile's Great Oak"}  # their words fit two types
_TORN = "flies sings leaves bark"


def _write_inputs(folder):
    pages = {number: wikis.page(number) for number in range(1, 301)}
    for number, title in UNSURE.items():
        pages[number] |= {"title": title, "text": _TORN}
    pages[250]["text"] += " </p><script>document.title=2</script>"
    pages[152]["text"] = _TORN  # a test page
    for number in WRONG:
        pages[number]["text"] = " ".join(wikis.WORDS[wikis.kind_of(number)])
    pages[3] |= {"wikibase_item": "Q3", "redirect": [{"namespace": 0, "title": "Kingfisher"}]}
    pages[201]["source_text"] = "[[File:Red.png|thumb]] [[File:Script.svg|thumb]] flies"
    wikis.write_dump(folder / "dumps", pages.values())
    for wiki, title, text, qid in [
        ("jawiki", JAPANESE, "カワセミは水辺に生息する小鳥である。", "Q3"),
        ("arwiki", ARABIC, "النيل نهر يجري في شمال شرق أفريقيا.", "Q4"),
    ]:
        page = {"id": 7, "title": title, "text": text, "language": wiki[:2], "wikibase_item": qid}
        wikis.write_dump(folder / "dumps", [page], wiki)
    (folder / "pictures").mkdir()
    Image.new("RGB", (120, 60), "red").save(png := io.BytesIO(), "PNG")
    (folder / "pictures/Red.png").write_bytes(png.getvalue() + b"<script>hidden</script>")
    (folder / "pictures/Script.svg").write_text("<svg><script>alert(1)</script></svg>")
    (folder / "taxonomy.tsv").write_text(wikis.TAXONOMY)
    wikis.write_labels(folder / "train-enwiki.tsv", {n: wikis.kind_of(n) for n in TRAIN} | WRONG)
    wikis.write_labels(folder / "test-enwiki.tsv", TEST)


@cache
def _finished(root, encoder):
    _write_inputs(inputs := root / "inputs")
    options = {
        "dump": inputs / "dumps",
        "labels": inputs / "train-enwiki.tsv",
        "test-labels": inputs / "test-enwiki.tsv",
        "taxonomy": inputs / "taxonomy.tsv",
        "pictures": inputs / "pictures",
        "aspects": "lexical,text",
        "set": f"text.model={encoder}",
    }
    assert execute(["run", str(root), *(f"--{k}={value}" for k, value in options.items())]) == 0
    return root


def copy_of_workspace(tmp_path_factory, encoder):
    """It is trained once for all tests. The caller needs the fixture `prefect_api`."""
    finished = _finished(tmp_path_factory.getbasetemp() / "served", encoder)
    return shutil.copytree(finished, tmp_path_factory.mktemp("copy") / "ws")


@contextmanager
def serving(root, token=""):
    """A client of the service, which runs on a thread."""
    server = uvicorn.Server(uvicorn.Config(create_app(root, token), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                client.get("/health").raise_for_status()
                yield client
        finally:
            server.should_exit = True
            thread.join()


def predicted(root, wiki="enwiki"):
    records = map(json.loads, (root / f"predictions/{wiki}.jsonl").read_text().splitlines())
    return {r["pageid"]: (r["source"], [type_["ENE_id"] for type_ in r["ENEs"]]) for r in records}
