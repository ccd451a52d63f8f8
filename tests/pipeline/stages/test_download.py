import io
import random
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.corpus.wikidata.entities import as_json, item, statement
from tests.runs import all_predictions, computed
from tests.wikis import ENE_TYPES, kind_of, page, write_dump
from wikityper.corpus.download import server
from wikityper.pipeline.settings.options import saved_job
from wikityper.pipeline.stages.thumbnails import fetch_thumbnails
from wikityper.pipeline.workspace import Workspace


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(server, "sleep", lambda seconds: None)


@pytest.fixture
def ws(tmp_path):
    return tmp_path / "ws"


def column(ws, name, wiki="enwiki"):
    return pq.read_table(ws / "corpus" / f"{wiki}.parquet")[name].to_pylist()


def test_from_a_name_to_typed_articles(wikityper, mirror, ws, tiny_base):
    def article(n):
        return page(n, auxiliary_text=random.Random(n).randbytes(150).hex())

    shards = [map(article, range(first, first + 10_000)) for first in (1, 10_001)]
    paths = mirror.add_cirrus("simplewiki", "20260104", shards)
    mirror.drop_after, mirror.refusals = 100_000, [(429, {"Retry-After": "1"})]

    model = ("--set", f"base.model={tiny_base}")
    wikityper("run", ws, "--wiki", "simplewiki", "--limit", 2000, *model, *mirror.options)

    assert mirror.served < sum(len(mirror.files[path]) for path in paths) / 6
    typed = all_predictions(ws)
    assert [row["page_id"] for row in typed] == list(range(1, 2001))
    assert {row["source"] for row in typed} == {"model"}
    right = sum(row["types"][0]["name"] == ENE_TYPES[kind_of(row["page_id"])] for row in typed)
    assert right > 0.95 * len(typed)


def test_each_run_follows_the_site(wikityper, mirror, ws):
    def pages(last):
        return [[page(n, wikibase_item=f"Q{n}0") for n in range(1, last + 1)]]

    (first,) = mirror.add_xml("enwiki", "20260101", pages(3))
    wikityper("ingest", ws, "--wiki", "enwiki", "--limit", 2, *mirror.options)
    assert column(ws, "qid") == [None, None]
    wikityper("ingest", ws, "--limit", "")
    assert column(ws, "qid") == ["Q10", "Q20", "Q30"]
    wikityper("ingest", ws)
    assert list(computed(ws).items()) == [("download", 0), ("ingest", 0)]
    assert mirror.fetched() == [first.rpartition("/")[2]]

    mirror.add_xml("enwiki", "20260120", pages(2))
    mirror.refusals = [(503, {})] * 5
    assert "Carrying on with the dump of 20260101" in wikityper("ingest", ws).err
    wikityper("ingest", ws, "--set", "download.enabled=false")
    assert column(ws, "page_id") == [1, 2, 3]
    shutil.rmtree(ws / "downloads")
    wikityper("ingest", ws, "--set", "download.enabled=")
    assert column(ws, "page_id") == [1, 2]


def test_a_wiki_from_a_local_dump_is_left_alone(wikityper, mirror, ws, tmp_path):
    mirror.add_cirrus("enwiki", "20260104", [[page(1)]])
    wikityper("ingest", ws, "--wiki", "enwiki", *mirror.options)
    mirror.requests.clear()
    wikityper("ingest", ws, "--dump", write_dump(tmp_path, [page(2)]))
    wikityper("ingest", ws, "--dump", "")
    assert (column(ws, "page_id"), mirror.requests) == ([2], [])
    wikityper("ingest", ws, "--set", "download.enabled=true")
    assert column(ws, "page_id") == [1]


def test_a_first_run_that_fails_keeps_what_it_fetched(wikityper, mirror, ws):
    assert "'enwiki'" in wikityper("ingest", ws, "--wiki", "en", *mirror.options, status=2).err
    assert not ws.exists()
    paths = mirror.add_cirrus("enwiki", "20260104", [[page(1)], [page(2)]])
    shard, mirror.files[paths[1]] = mirror.files[paths[1]], b"Not yet"
    wikityper("ingest", ws, "--wiki", "enwiki", *mirror.options, status=2)
    mirror.files[paths[1]], mirror.served = shard, 0
    wikityper("ingest", ws, "--wiki", "enwiki", *mirror.options)
    assert (column(ws, "page_id"), mirror.served) == ([1, 2], len(shard))


def test_a_wikidata_dump_gives_triples_and_ids(wikityper, ws, tmp_path):
    items = [item(7, "Page 2", P31=[statement(5)]), item(5, P279=[statement(6)])]
    (tmp_path / "wikidata.json").write_text(as_json(items))
    dump = write_dump(tmp_path, [page(1), page(2)])
    wikityper("ingest", ws, "--dump", dump, "--triples", tmp_path / "wikidata.json")
    assert column(ws, "qid") == [None, "Q7"]
    assert pq.read_table(ws / "state" / "triples.parquet")["tail"].to_pylist() == ["Q5", "Q6"]


def test_thumbnails_are_for_the_chosen_pages_on_request(wikityper, mirror, ws, tmp_path):
    png = io.BytesIO()
    Image.new("RGB", (330, 200)).save(png, "PNG")
    names = {1: ["Gone.svg", "A.svg", "B.svg", "C.svg"], 2: ["D.svg"]}
    for name in "ABCD":
        mirror.add_picture(f"{name}.svg", png.getvalue(), "330px-{}.png")
    pages = [page(n, source_text="".join(f"[[File:{x}]]" for x in names[n])) for n in names]
    wikityper("ingest", ws, "--dump", write_dump(tmp_path, pages), *mirror.options)

    given = {"aspects": "lexical,visual", "visual.max_pictures": 2}
    asked = given | {"download.thumbnails": True, "download.thumbnails_per_second": 1000}
    chosen = np.array([True, False])
    for options, aspect, new in [
        (given, "visual", 0),
        (asked, "lexical", 0),
        (asked, "visual", 2),
        (asked, "visual", 0),
    ]:
        job = saved_job(Workspace(ws), options)
        assert fetch_thumbnails(job, job.extractor(aspect), chosen) == new
    assert len(mirror.requests) == 6  # each is sought among the wiki's own uploads first
    article = next(job.corpus()["enwiki"].articles(job.extractor("visual").fields, 1))[0]
    seen = job.extractor("visual").read(article, job.media(job.corpus()))
    assert seen.pictures == [png.getvalue()] * 2
