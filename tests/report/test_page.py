import json
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pyarrow.parquet as pq
import pytest
from lxml import html
from playwright.sync_api import sync_playwright

from tests.report.workspaces import MARKUP, TAXONOMY, Row, typed_workspace
from tests.runs import record
from wikityper.corpus.corpus import METADATA_KEY
from wikityper.extractors.screenshot import find_chromium
from wikityper.report import write_report

RECORD = {"stages": [{"name": "predict", "seconds": 0, "computed": 5, "reused": 0}], "seconds": 1}
MORE_TYPES = [f"kind{number}" for number in range(12)]
WIKIS = {
    "arwiki": [Row("نهر النيل (مصر)", {"bird": 0.9}, ("river",))],
    "jawiki": [Row("東京タワー", {"bird": 0.8}, ("tree",)), Row(MARKUP, {"bird": 0.7}, ("tree",))],
    "enwiki": [
        Row("W" * 250, {"tree": 0.6}, ("bird",)),
        *(Row(kind, {kind: 0.99}, (kind,)) for kind in MORE_TYPES),
    ],
}


def text_of(workspace, id_=None):
    page = html.parse(workspace / "report.html").getroot()
    part = page.get_element_by_id(id_) if id_ else page.find("body/main")
    return " ".join(" ".join(part.itertext()).split())


@pytest.fixture
def in_chromium(tmp_path):
    """Calls a check with a tab that shows the report; then nothing may have failed or loaded."""
    if not (chromium := find_chromium()):
        pytest.skip("Chromium is not installed")
    taxonomy = TAXONOMY + "".join(f"{kind}\tplace\t\n" for kind in MORE_TYPES)
    job = typed_workspace(tmp_path, WIKIS, taxonomy)
    write_report(job, RECORD)

    def visit(check):
        with sync_playwright() as playwright:
            tab, events = playwright.chromium.launch(executable_path=chromium).new_page(), []
            tab.on("request", lambda request: events.append(request.url))
            tab.on("console", lambda message: events.append(message.text))
            tab.on("pageerror", lambda event: events.append(event))
            tab.goto(job.workspace.report.as_uri())
            check(tab)
            assert events == [job.workspace.report.as_uri()]

    with ThreadPoolExecutor(1) as thread:  # Playwright refuses a thread that runs an event loop
        yield lambda check: thread.submit(visit, check).result()


def test_any_script_and_markup_is_shown_as_text_and_fits_a_phone(in_chromium):
    def check(tab):
        titles = tab.locator("#confusions ul bdi").all_inner_texts()
        assert {"نهر النيل (مصر)", "東京タワー", MARKUP} < set(titles)
        assert tab.locator("bdi[lang=ar]:dir(rtl)").count() == 1
        assert tab.inner_text("#weakest .name") == "طائر"
        assert MARKUP in tab.locator(".icicle bdi").all_text_contents()
        assert tab.locator("img").count() == 0
        backgrounds = set()
        for width, scheme in [(1200, "light"), (320, "dark")]:
            tab.set_viewport_size({"width": width, "height": 700})
            tab.emulate_media(color_scheme=scheme)
            assert tab.evaluate("document.documentElement.scrollWidth") == width
            backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2

    in_chromium(check)


def test_types_can_be_searched_and_sorted_and_the_tree_zoomed(in_chromium):
    def check(tab):
        types, branches = tab.locator("#types tbody tr:visible .name"), tab.locator(".branches li")
        assert types.count() == 10
        tab.fill("#types input", "KIND1")
        assert types.all_inner_texts() == ["kind1", "kind10", "kind11"]
        tab.fill("#types input", "")
        tab.click("#types .more")
        assert types.count() == 15
        for _ in range(2):
            tab.click("#types th >> text=Pages >> nth=0")
        assert types.first.inner_text() == MARKUP

        assert branches.all_text_contents() == ["Placeplace12", "生物life4"]
        tab.click(".branches >> text=生物")
        assert branches.all_text_contents() == ["طائرbird3", f"{MARKUP}tree1"]
        tab.click(".trail >> text=All types")
        tab.click(".icicle >> text=Place")
        assert branches.count() == 12

    in_chromium(check)


def test_without_labels_the_page_says_what_the_scores_imply(tmp_path):
    job = typed_workspace(tmp_path, {"enwiki": [Row("Oak", {"bird": 0.9})]})
    figures = {"pages": 1, "accuracy": 62.5, "unsure": 0.25}
    estimate = {"sure": 0.9, "wikis": {"enwiki": figures}, "never_given": [MARKUP, "Place"]}
    write_report(job, RECORD | {"estimate": figures | estimate | {"notes": ["It reads badly."]}})
    text = text_of(job.workspace.root)
    assert "Accuracy that scores imply 62.5 with 25.0% of pages unsure" in text
    assert "It reads badly." in text
    assert f"{MARKUP}, Place" in text
    assert "F1" not in text


def test_unread_records_and_changes_are_listed(tmp_path):
    job = typed_workspace(tmp_path, {"enwiki": [Row("Oak", {})]})
    wiki = job.corpus()["enwiki"]
    snapshot = msgspec.structs.replace(wiki.snapshot, skipped=[f"<{n}>" for n in range(30)])
    footer = {METADATA_KEY: msgspec.json.encode(snapshot)}
    pq.write_table(pq.read_table(wiki.path).replace_schema_metadata(footer), wiki.path)
    write_report(job, RECORD | {"changes": {"enwiki": {"added": 1200, "removed": 0, "retyped": 3}}})
    skipped = text_of(job.workspace.root, "skipped")
    assert "30 records" in skipped and skipped.endswith("<8> <9>")
    assert text_of(job.workspace.root, "changes").endswith("enwiki 1,200 0 3")


def test_every_command_leaves_a_report_that_agrees_with_its_summary(wikityper, inputs, tmp_path):
    ws = tmp_path / "ws"
    wikityper("ingest", ws, *inputs)
    assert "There is no model yet" in text_of(ws)

    wikityper("train", ws)
    scores = record(ws)["validation"]
    assert text_of(ws, "headline").startswith(f"Validation F1 {scores['f1']:.1f}")
    assert text_of(ws, "headline").endswith(f"on {scores['pages']} validation pages")

    wikityper("run", ws)
    assert text_of(ws, "headline") == "Test F1 100.0 92.9–100.0 on 50 test pages"
    gain = json.loads((ws / "model/model.json").read_text())["gains"]["lexical"]
    assert f"lexical {gain:+.2f} 100% 100%" in text_of(ws, "aspects")
    assert "earlier run" not in text_of(ws)

    wikityper("extract", ws)
    assert "test scores are those of an earlier run" in text_of(ws)
    wikityper("export", ws, tmp_path / "types.csv")
    assert "--ids" in wikityper("export", ws, tmp_path / "types.nt", status=2).err
