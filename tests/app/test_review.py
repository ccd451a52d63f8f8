import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from tests import wikis
from tests.app import served
from tests.app.served import copy_of_workspace, predicted, serving
from tests.processes import eventually

HEADER = "wiki\tpage_id\ttitle\tlabel\tlabel_name\n"


@pytest.fixture
def file(root):
    yield root / "corrections.tsv"
    (root / "corrections.tsv").unlink(missing_ok=True)


def found(client, path, **values):
    articles = client.get(f"/v1/{path}", params=values).json()["articles"]
    return [(page["wiki"], page["page_id"]) for page in articles]


def queued(client, **values):
    items = client.get("/v1/review", params=values | {"limit": 1000}).json()["items"]
    return [item["page_id"] for item in items if item["wiki"] == "enwiki"]


def correct(client, page_id, *types):
    return client.post(
        "/v1/corrections", json={"wiki": "enwiki", "page_id": page_id, "types": types}
    )


def test_look_up_by_title_redirect_and_wikidata_id(client):
    assert found(client, "articles", title="page_3") == [("enwiki", 3)]
    (page,) = client.get("/v1/articles?title=Kingfisher").json()["articles"]
    assert (page["title"], page["redirect"], page["source"]) == ("Page 3", "Kingfisher", "label")
    assert page["types"] == [{"id": "bird", "name": "bird", "score": 1}]
    assert found(client, "articles", qid="Q3") == [("enwiki", 3), ("jawiki", 7)]
    assert found(client, "articles", qid="Q3", wiki="jawiki") == [("jawiki", 7)]
    for path in ("?title=PAGE 3", "?title=Q3", "?qid=Q9", "/enwiki/999", "/frwiki/3"):
        assert client.get(f"/v1/articles{path}").status_code == 404
    assert client.get(f"/v1/articles/enwiki/{2**64}").status_code == 422


@pytest.mark.parametrize(
    ("text", "pages"),
    [
        ("page 25", [("enwiki", n) for n in (25, 253, 254, 255, 256, 257, 258, 259)]),
        ("EMILE", [("enwiki", 252)]),
        ("oak gre", [("enwiki", 252)]),
        ("kingf", [("enwiki", 3)]),
        ("カワセミ", [("jawiki", 7)]),
        ("京", [("jawiki", 7)]),
        ("النيل", [("arwiki", 7)]),
        ("q4", [("arwiki", 7)]),
        ("<img", [("enwiki", 250)]),
        ('" OR * \0 %', []),
    ],
)
def test_search(client, text, pages):
    assert found(client, "search", q=text) == pages


def test_an_explanation_has_each_aspect_and_other_entities_as_neighbours(client):
    answer = client.get("/v1/articles/enwiki/3/explanation").json()
    bird = answer["candidates"][0]
    assert bird["id"] == "bird"
    assert bird["score"] == pytest.approx(answer["types"][0]["score"], abs=1e-4)
    assert bird["without"]["text"] == pytest.approx(bird["alone"]["lexical"])
    assert bird["without"]["lexical"] < bird["score"]
    neighbours = [page["page_id"] for page in answer["neighbours"]]
    assert len(neighbours) == 6
    assert set(neighbours) <= set(served.TRAIN) - {3}
    assert [wikis.kind_of(number) for number in neighbours].count("bird") >= 5


def test_pictures_are_encoded_anew_and_drawings_are_not_served(client):
    assert client.get("/v1/articles/enwiki/201/pictures").json() == ["Red.png"]
    response = client.get("/v1/articles/enwiki/201/picture?name=Red.png")
    assert b"<script>" not in response.content
    image = Image.open(io.BytesIO(response.content))
    assert (image.format, image.size) == ("WEBP", (480, 240))
    assert image.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=5)
    assert client.get("/v1/articles/enwiki/201/picture?name=Script.svg").status_code == 404


def test_the_queues_lead_with_the_unsure_and_the_wrong_and_hold_no_test_page(client, root):
    uncertain, doubted = queued(client), queued(client, queue="doubted")
    scores = [client.get(f"/v1/articles/enwiki/{n}").json()["types"][0]["score"] for n in uncertain]
    assert scores == sorted(scores)
    assert set(served.UNSURE) & set(uncertain[:5])
    assert set(uncertain) == set(range(201, 301))
    assert set(doubted[:3]) == set(served.WRONG)
    assert set(doubted) <= set(served.TRAIN)
    rivers = [n for n in uncertain if predicted(root)[n][1] == ["river"]]
    assert queued(client, type="river") == queued(client, type="place") == rivers
    assert correct(client, 152, "bird").status_code == 409


def test_a_later_correction_replaces_the_earlier_and_none_withdraws_it(client, file):
    assert correct(client, 201, "tree").json() == {"types": ["tree"], "previous": []}
    assert correct(client, 201, "River", "bird").json()["previous"] == ["tree"]
    rows = "enwiki\t201\tPage 201\triver\triver\nenwiki\t201\tPage 201\tbird\tbird\n"
    assert file.read_text() == HEADER + rows
    assert 201 not in queued(client)
    assert correct(client, 201, "brid").status_code == 422
    assert correct(client, 201).json()["previous"] == ["river", "bird"]
    assert file.read_text() == HEADER
    assert 201 in queued(client)


def test_corrections_at_once_are_all_kept(client, file):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: correct(client, number, "tree"), range(210, 226)))
    assert len(file.read_text().splitlines()) == 17


def test_a_users_own_edits_survive(client, file):
    rows = ["title;label;wiki;why", "Page 9;tree;en;", 'Page 8;bird;en;"a;b"', "Gone;tree;fr;"]
    file.write_text("\n".join(["Checked in May", *rows]), "utf-8-sig")
    assert correct(client, 9, "river").json()["previous"] == ["tree"]
    assert file.read_text().splitlines() == [
        "Checked in May",
        "title\tlabel\twiki\twhy\tpage_id\tlabel_name",
        'Page 8\tbird\ten\t"a;b"\t\t',
        "Gone\ttree\tfr\t\t\t",
        "Page 9\triver\tenwiki\t\t9\triver",
    ]
    file.write_text(damaged := HEADER + "enwiki\t8\tPage 8\tbrid\n")
    assert "line 2" in correct(client, 9, "river").json()["detail"]
    assert file.read_text() == damaged


def test_the_next_run_uses_corrections_and_the_service_follows(
    tmp_path_factory, tiny_encoder, wikityper
):
    root = copy_of_workspace(tmp_path_factory, tiny_encoder)
    with serving(root) as client:
        for page_id, types in {30: ["bird"], 250: ["tree", "bird"], 251: ["river"]}.items():
            assert correct(client, page_id, *types).status_code == 200
        assert '\t"_=1+1,""x"";_@y"\t' in (root / "corrections.tsv").read_text()
        assert "left out" not in wikityper("run", root).err
        pages = predicted(root)
        assert [pages[n][1] for n in (30, 250, 251)] == [["bird"], ["bird", "tree"], ["river"]]
        eventually(lambda: client.get("/v1/articles/enwiki/251").json()["source"] == "label")
