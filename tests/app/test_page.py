from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import wikis
from tests.app import served
from tests.app.served import serving
from wikityper.extractors.screenshot.browser import find_chromium

CHROMIUM = find_chromium()
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is missing")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(root):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def tab_on(browser, client):
    """No script may fail, break the content policy or ask another site for anything."""
    address, faults = str(client.base_url).rstrip("/") + "/", []
    with browser.new_context(base_url=address) as context:
        context.set_default_timeout(30_000)
        tab = context.new_page()
        tab.on("pageerror", lambda event: faults.append(event))
        tab.on("console", lambda note: "Policy" in note.text and faults.append(note.text))
        tab.on("request", lambda request: address in request.url or faults.append(request.url))
        yield tab
    assert faults == []


@pytest.fixture
def tab(browser, client, root):
    with tab_on(browser, client) as tab:
        yield tab
    (root / "corrections.tsv").unlink(missing_ok=True)


def saved(root):
    rows = [line.split("\t") for line in (root / "corrections.tsv").read_text().splitlines()[1:]]
    return [(int(row[1]), row[3]) for row in rows]


@pytest.mark.parametrize(
    ("words", "title", "direction", "source"),
    [
        ("カワセミ", served.JAPANESE, "ltr", "transferred"),
        ("النيل", served.ARABIC, "rtl", "model"),
        ("<img", served.MARKUP, "ltr", "model"),
    ],
)
def test_any_title_is_found_and_shown_as_text_on_a_phone(tab, words, title, direction, source):
    tab.set_viewport_size({"width": 340, "height": 700})
    tab.goto("/")
    tab.get_by_role("searchbox").fill(words)
    expect(tab.locator(".pages .title")).to_have_text(title)
    tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_have_text(title)
    expect(tab.locator(".aspects tbody th")).to_have_text(["lexical", "text"])
    expect(tab.locator(f".badge.{source}")).to_be_visible()
    for part in ("h1", ".opening"):
        expect(tab.locator(part)).to_have_css("direction", direction)
    assert tab.locator("h1:lang(ja)").count() == (title == served.JAPANESE)
    assert tab.locator("h1 *, .opening *").count() == 0
    assert tab.title() == f"{title} · wikityper"
    assert tab.evaluate("document.documentElement.scrollWidth") == 340


def test_a_pasted_text_gets_types_in_their_place_and_neighbours(tab):
    tab.goto("/#/text")
    tab.get_by_label("Title").fill("Page 998")
    tab.locator("textarea").fill(wikis.page(998)["text"])
    tab.keyboard.press("Control+Enter")
    expect(tab.locator(".type").first).to_contain_text("place › river")
    expect(tab.locator(".pages li")).to_have_count(6)
    expect(tab.locator(".pages li").first).to_contain_text("river")


def test_pictures_and_the_screenshot_show(tab):
    tab.goto("/#/articles/enwiki/201")
    expect(tab.get_by_alt_text("Red.png")).to_have_js_property("naturalWidth", 480)
    tab.get_by_text("Show screenshot").click()
    expect(tab.locator(".screenshot img")).to_have_js_property("naturalWidth", 1000)


def test_review_by_keyboard(tab, client, root):
    items = client.get("/v1/review?queue=doubted").json()["items"]
    first, second, third = (item["page_id"] for item in items[:3])

    def press(*keys, then):
        for key in keys:
            tab.keyboard.press(key)
        expect(tab.locator("h1")).to_have_text(f"Page {then}")

    tab.goto("/#/review?queue=doubted")
    press(then=first)
    press("2", then=second)
    assert saved(root) == [(first, items[0]["suggestion"])]
    press("Enter", then=third)
    assert saved(root)[1:] == [(second, served.WRONG[second])]
    press("u", then=second)
    assert len(saved(root)) == 1
    press("Shift+Digit2", "Enter", then=third)
    assert saved(root)[1:] == [(second, served.WRONG[second]), (second, items[1]["suggestion"])]
    press("u", then=second)
    press("t", *"pla", "Enter", then=second)
    expect(tab.locator(".ticked")).to_have_text(f"Ticked: {served.WRONG[second]}, place")
    expect(tab.locator(".options :checked")).to_have_count(2)
    press("Shift+Digit1", "Enter", then=third)
    assert saved(root)[1:] == [(second, "place")]
    press("u", then=second)
    press("s", then=third)
    assert len(saved(root)) == 1


def test_the_queue_narrows_to_a_type(tab):
    tab.goto("/#/review")
    tab.get_by_text("Filter by type").click()
    tab.get_by_role("option", name="place › river").click()
    expect(tab.get_by_text("Only river")).to_be_visible()
    expect(tab.locator(".options li").first).to_contain_text("river")


def rewrite(tab, pattern, change):
    def answer(route):
        body = route.fetch().json()
        route.fulfill(json=body | change(body))

    tab.route(pattern, answer)


def test_an_empty_queue_leads_to_the_other_queue_and_the_parent_type(tab, client):
    doubted = client.get("/v1/review?queue=doubted&type=river").json()["total"]
    wider = client.get("/v1/review?queue=uncertain&type=place").json()["total"]
    rewrite(tab, "**/review?queue=uncertain&type=river&*", lambda _: {"items": [], "total": 0})
    tab.goto("/#/review?type=river")
    links = tab.locator(".empty a")
    expect(links).to_contain_text(
        [f"Labels that look wrong: {doubted} article", f"Least certain: {wider} article", "any"]
    )
    links.nth(1).click()
    expect(tab.get_by_text("Only place")).to_be_visible()


def test_the_banner_names_every_predicted_type(tab):
    types = [{"id": "river", "score": 0.91}, {"id": "tree", "score": 0.45}]
    rewrite(tab, "**/v1/articles/*/*", lambda _: {"types": types})
    tab.goto("/#/review")
    expect(tab.locator(".notice")).to_have_text(
        "The model is 91% sure of river and 45% sure of tree."
    )


def test_a_long_name_drops_its_parents_and_breaks_at_separators(tab):
    short = "Rivers_streams_and_other_watercourses"

    def rename(overview):
        names = {"river": f"place.{short}"}
        return {"types": [t | {"name": names.get(t["id"], t["name"])} for t in overview["types"]]}

    rewrite(tab, "**/v1/overview", rename)
    tab.set_viewport_size({"width": 390, "height": 700})
    tab.goto("/#/review?type=river")
    name = tab.locator(".options b bdi").first
    expect(name).to_have_text(short)
    expect(tab.locator(".options .path").first).to_have_text("place ›")
    expect(tab.locator("select.compact option").first).to_have_text(short)
    lines_per_part = """(name) => [...name.childNodes].filter((part) => part.data).map((part) => {
        const range = new Range();
        range.selectNode(part);
        return range.getClientRects().length;
    })"""
    assert name.evaluate(lines_per_part) == [1] * 5


def test_a_page_of_another_origin_cannot_post_a_correction(tab, client, root, tmp_path):
    (other := tmp_path / "other.html").write_text("<p>another site")
    stranger = tab.context.new_page()
    stranger.goto(other.as_uri())
    body = '{"wiki": "enwiki", "page_id": 250, "types": ["tree"]}'
    send = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
    with stranger.expect_event("requestfailed") as failed:
        stranger.evaluate(send, [str(client.base_url.join("/v1/corrections")), body])
    # The service did answer, and the browser then kept that answer from the page.
    assert failed.value.failure.startswith("net::ERR_BLOCKED_BY_RESPONSE")
    assert not (root / "corrections.tsv").exists()


def test_the_page_works_with_a_token(browser, root):
    with serving(root, "open-sesame") as client, tab_on(browser, client) as tab:
        tab.goto("/#/articles/enwiki/201")
        tab.get_by_label("WIKITYPER_TOKEN").fill("wrong")
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("alert")).to_have_text("That is not the token.")
        tab.get_by_label("WIKITYPER_TOKEN").fill("open-sesame")
        tab.keyboard.press("Enter")
        expect(tab.get_by_alt_text("Red.png")).to_be_visible()
        with tab.expect_popup() as opened:
            tab.get_by_role("link", name="Report").click()
        expect(opened.value.locator("body")).to_contain_text("F1")
