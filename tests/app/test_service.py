import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests import wikis
from tests.app.served import copy_of_workspace, serving
from tests.processes import eventually
from wikityper.app.cli import execute
from wikityper.app.service import worker
from wikityper.app.service.schemas import MAX_ARTICLES, MAX_BODY_BYTES
from wikityper.common.files import replace_folder
from wikityper.pipeline.model.inference import Model

JSON = {"Content-Type": "application/json"}
BIRD = wikis.page(999)


@pytest.fixture
def root(tmp_path_factory, tiny_encoder, prefect_api):
    return copy_of_workspace(tmp_path_factory, tiny_encoder)


@pytest.fixture(scope="module")
def client(tmp_path_factory, tiny_encoder, prefect_api):
    with serving(copy_of_workspace(tmp_path_factory, tiny_encoder)) as client:
        yield client


def ask(client, *articles, **options):
    return client.post("/v1/types", json={"articles": articles}, **options)


def names(response):
    return [result["types"][0]["name"] for result in response.json()["results"]]


def test_articles_are_typed_in_order(client):
    response = ask(client, BIRD, wikis.page(998))
    assert names(response) == ["bird", "river"]
    first = response.json()["results"][0]["types"][0]
    assert first == {"id": "bird", "name": "bird", "score": pytest.approx(0.75, abs=0.25)}
    assert ask(client).json() == {"results": []}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b'{"articles": [{"title": "\\ud800"}]}', 400, "not JSON"),
        (b'{"articles": [{"title": "\xff"}]}', 400, "not JSON"),
        (b'{"articles": [{"title": 5}]}', 422, "articles.0.title"),
        (b'{"articles": [{"body": "misnamed"}]}', 422, "needs a `title` or a `text`"),
        (json.dumps({"articles": [{"title": "x" * 1001}]}), 422, "at most 1000 characters"),
        (json.dumps({"articles": [BIRD] * (MAX_ARTICLES + 1)}), 422, "at most 1000 items"),
        (b" " * (MAX_BODY_BYTES + 1), 413, "over 8,388,608 bytes"),
        ([b" " * 2**20] * 9, 413, "over 8,388,608 bytes"),  # in chunks, of no stated length
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_bad_requests_are_refused_with_their_cause(client, body, status, cause):
    response = client.post("/v1/types", content=body, headers=JSON)
    assert response.status_code == status
    assert cause in response.json()["detail"]


@pytest.fixture
def gate(monkeypatch):
    """Holds the model until it is opened, and notes each batch's titles. "Poison" fails."""
    gate, choices = threading.Event(), Model.choices
    gate.batches = []

    def held(model, articles, media):
        gate.batches.append([article.title for article in articles])
        gate.wait()
        if "Poison" in gate.batches[-1]:
            raise FloatingPointError
        return choices(model, articles, media)

    monkeypatch.setattr(Model, "choices", held)
    yield gate
    gate.set()


def test_waiting_requests_share_a_batch_but_not_a_failure(client, gate, monkeypatch):
    monkeypatch.setattr(worker, "MAX_WAITING_REQUESTS", 8)
    pages = [wikis.page(number) for number in range(1, 8)]
    with ThreadPoolExecutor(9) as pool:
        first = pool.submit(ask, client, BIRD)
        eventually(lambda: gate.batches)
        poisoned = pool.submit(ask, client, {"title": "Poison"})
        others = [pool.submit(ask, client, page) for page in pages]
        eventually(lambda: any(future.done() for future in [poisoned, *others]))  # the ninth
        gate.set()
    assert names(first.result()) == ["bird"]
    assert len(gate.batches[1]) == 7
    responses = [future.result() for future in [poisoned, *others]]
    (refused,) = [response for response in responses if response.status_code == 429]
    assert refused.headers["Retry-After"] == "1"
    assert responses[0] is refused or responses[0].status_code == 500
    for page, response in zip(pages, responses[1:], strict=True):
        assert response is refused or names(response) == [wikis.kind_of(page["id"])]


def renamed_copy(model, name):
    """The same model, but for what it calls a bird."""
    copy = shutil.copytree(model, model.with_name("next"))
    saved = json.loads((copy / "classifier.json").read_text())
    next(node for node in saved["taxonomy"]["nodes"] if node["id"] == "bird")["name"] = name
    (copy / "classifier.json").write_text(json.dumps(saved))
    return copy


def test_a_new_model_takes_over_and_a_broken_one_does_not(root, capfd):
    answers, stop = [], threading.Event()

    def keep_asking():
        while not stop.wait(0.02):
            answers.extend(names(ask(client, BIRD)))

    with serving(root) as client, ThreadPoolExecutor(2) as pool:
        askers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            eventually(lambda: "bird" in answers)
            replace_folder(renamed_copy(root / "model", "fowl"), root / "model")
            eventually(lambda: "fowl" in answers)
            broken = renamed_copy(root / "model", "broken")
            (broken / "classifier.safetensors").write_bytes(b"cut off")
            replace_folder(broken, root / "model")
            eventually(lambda: "stays in use" in capfd.readouterr().err)
            assert names(ask(client, BIRD)) == ["fowl"]
        finally:
            stop.set()
    assert [asker.result() for asker in askers] == [None, None]
    assert set(answers) == {"bird", "fowl"}


def test_it_starts_before_the_first_run_and_writes_nothing(root, tmp_path):
    with serving(tmp_path) as client:
        assert client.get("/health").json() == {"status": "ok", "model": "missing"}
        for response in (ask(client, BIRD), client.get("/v1/search?q=page")):
            assert response.status_code == 503
            assert "wikityper run" in response.json()["detail"]
        assert not any(tmp_path.iterdir())
        for name in ("state", "wikityper.toml", "corpus", "model", "predictions"):
            (root / name).rename(tmp_path / name)
        assert names(ask(client, BIRD)) == ["bird"]
        assert client.get("/v1/articles?title=Page 5").json()["articles"][0]["page_id"] == 5


def test_a_model_folder_types_and_explains(root, tmp_path):
    with serving(shutil.copytree(root / "model", tmp_path / "alone")) as client:
        assert names(ask(client, BIRD)) == ["bird"]
        answer = client.post("/v1/explanation", json=BIRD).json()
        assert (answer["candidates"][0]["id"], answer["neighbours"]) == ("bird", [])
        assert client.get("/v1/overview").json()["wikis"] == {}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "other.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_other_sites_can_neither_correct_nor_read(client, headers, status):
    correction = json.dumps({"wiki": "enwiki", "page_id": 250, "types": ["tree"]})
    response = client.post("/v1/corrections", content=correction, headers=JSON | headers)
    assert response.status_code == status
    assert client.get("/v1/articles/enwiki/250/correction").json()["types"] == []
    if status == 403:
        assert client.get("/v1/search?q=page", headers=headers).status_code == 403
        assert client.get("/report.html", headers=headers).status_code == 403


def test_openapi_describes_it_and_no_page_needs_another_site(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {"/v1/types", "/v1/articles", "/v1/corrections", "/health"} <= set(paths)
    assert [client.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]
    assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]


def test_another_address_needs_a_token(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("WIKITYPER_TOKEN", raising=False)
    assert execute(["serve", str(tmp_path), "--host", "0.0.0.0"]) == 2
    assert "WIKITYPER_TOKEN" in capsys.readouterr().err
    assert execute(["serve", str(tmp_path / "misspelt")]) == 2


def test_the_command_serves_with_a_token_and_without_prefect(root):
    code = "import sys; sys.modules['prefect'] = None; from wikityper.app.cli import main; main()"
    command = [sys.executable, "-c", code, "serve", root, "--port", "0"]
    environment = os.environ | {"WIKITYPER_TOKEN": "open-sesame"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = process.stderr.readline()
            with httpx.Client(base_url=log.split()[-1], timeout=120, trust_env=False) as client:
                assert client.get("/health").status_code == client.get("/").status_code == 200
                for headers in ({}, {"Authorization": "Bearer open"}):
                    assert ask(client, BIRD, headers=headers).status_code == 401
                    assert client.get("/report.html?", headers=headers).status_code == 401
                right = {"Authorization": "Bearer open-sesame", "Host": "typing.example"}
                assert names(ask(client, BIRD, headers=right)) == ["bird"]
                report = client.get("/v1/overview", headers=right).json()["report"]
                assert client.get(report).content == (root / "report.html").read_bytes()
                assert client.get(report.replace("report.html", "v1/overview")).status_code == 401
        finally:
            process.terminate()
        assert "open-sesame" not in log + report + process.stderr.read()
