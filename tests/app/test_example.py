import csv
import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from PIL import Image

from tests.processes import modules_loaded_by
from wikityper.app.example import write_example
from wikityper.corpus.article import normalise_title

LANGUAGES = ["en", "de", "ja"]


class Wiki:
    """A dump, read without the project's own parser."""

    def __init__(self, folder, language):
        root = ElementTree.parse(folder / f"dumps/{language}wiki-20260101-pages-articles.xml")
        self.name = root.findtext(".//{*}dbname")
        self.namespaces = {node.get("key"): node.text for node in root.findall(".//{*}namespace")}
        self.titles, self.texts, self.redirects = {}, {}, {}
        self.pages = root.findall("{*}page")
        for page in self.pages:
            title = page.findtext("{*}title")
            self.titles[int(page.findtext("{*}id"))] = title
            if (redirect := page.find("{*}redirect")) is None:
                self.texts[title] = page.findtext(".//{*}text")
            else:
                self.redirects[title] = redirect.get("title")

    def links(self, title):
        targets = re.findall(r"\[\[([^]|:]+)[]|]", self.texts[title])
        return {normalise_title(target) for target in targets}

    def members(self, title, namespace):
        return re.findall(rf"\[\[{self.namespaces[namespace]}:([^]|]+)", self.texts[title])


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    write_example(folder)
    return folder


@pytest.fixture(scope="module")
def wikis(example):
    return {language: Wiki(example, language) for language in LANGUAGES}


@pytest.fixture(scope="module")
def ids(example):
    rows = csv.DictReader((example / "ids.tsv").read_text("utf-8").splitlines(), delimiter="\t")
    return {(row["wiki"], row["title"]): row for row in rows}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_wiki_has_about_a_hundred_distinct_articles(wikis, language):
    wiki = wikis[language]
    assert wiki.name == f"{language}wiki"
    assert 100 <= len(wiki.texts) <= 110
    assert len(wiki.pages) == len(wiki.titles) == len(set(wiki.titles.values()))
    for title, text in wiki.texts.items():
        assert text.count("'''") == 2, title
        assert len(wiki.members(title, "14")) == 1, title
        assert bool(re.search("[ぁ-ん]", text)) == (language == "ja"), title


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_article_links_to_two_others_and_every_link_resolves(wikis, language):
    wiki = wikis[language]
    linked = set()
    for title in wiki.texts:
        targets = {wiki.redirects.get(link, link) for link in wiki.links(title)}
        assert targets - set(wiki.texts) == set(), title
        assert len(targets - {title}) >= 2, title
        linked |= wiki.links(title)
    assert wiki.redirects
    assert set(wiki.redirects) <= linked


def test_pictures_are_those_that_the_articles_name(example, wikis):
    named = {
        name for wiki in wikis.values() for title in wiki.texts for name in wiki.members(title, "6")
    }
    pictures = list((example / "pictures").iterdir())
    assert named == {path.name for path in pictures}
    assert len(named) / len(wikis["en"].texts) == pytest.approx(2 / 3, abs=0.02)
    assert len({path.read_bytes() for path in pictures}) == len(pictures)
    for path in pictures:
        with Image.open(path) as image:
            assert image.size == (160, 120)
            assert len(image.getcolors()) > 1


def test_ids_tie_every_article_to_its_entity(wikis, ids):
    assert set(ids) == {(wiki.name, title) for wiki in wikis.values() for title in wiki.texts}
    assert ids["jawiki", "富士山"]["en_title"] == "Mount Fuji"
    assert ids["dewiki", "Wien"]["qid"] == "Q1741"
    entities = {(row["en_title"], row["qid"]) for row in ids.values()}
    qids = [qid for _, qid in entities if qid]
    assert len(set(qids)) == len(qids) < len(entities) == len(wikis["en"].texts)


def test_triples_join_the_entities_and_state_no_class(example, ids):
    triples = [tuple(row.split("\t")) for row in (example / "triples.tsv").read_text().splitlines()]
    assert len(set(triples)) == len(triples) > 200
    assert ("Q183", "P36", "Q64") in triples
    heads, relations, tails = zip(*triples, strict=True)
    assert {*heads, *tails} <= {row["qid"] for row in ids.values()} - {""}
    assert not {"P31", "P279"} & set(relations)


def test_labels_are_split_by_entity_with_every_type_on_both_sides(example, wikis, ids):
    types = {"train": {}, "test": {}}
    languages = {"train": set(), "test": set()}
    for path in example.glob("labels/*/*_ENEW_LIST.json"):
        split, wiki = path.parent.name, wikis[path.name[:2]]
        languages[split].add(path.name[:2])
        for record in map(json.loads, path.read_bytes().splitlines()):
            assert wiki.titles[record["pageid"]] == record["title"]
            entity = ids[wiki.name, record["title"]]["en_title"]
            types[split][entity] = tuple(label["ENE_id"] for label in record["ENEs"])

    assert languages == {"train": {"en", "de"}, "test": {"en", "de", "ja"}}
    assert not set(types["train"]) & set(types["test"])
    entities = len(wikis["en"].texts)
    assert len(types["train"]) / entities == pytest.approx(0.65, abs=0.03)
    assert len(types["test"]) / entities == pytest.approx(0.2, abs=0.03)
    trained = Counter(types["train"].values())
    assert set(trained) == set(types["test"].values())
    assert len(trained) == 12
    assert min(trained.values()) == trained["1.7.17.5", "1.7.6"] == 4


def test_another_process_writes_the_same_bytes_without_heavy_imports(example, tmp_path):
    script = "from wikityper.app import example; example.write_example(pathlib.Path(sys.argv[1]))"
    assert not modules_loaded_by(script, tmp_path) & {"torch", "prefect"}
    assert contents(tmp_path) == contents(example)


def test_writing_again_mends_changed_files_and_touches_no_other(example, tmp_path):
    write_example(tmp_path)
    (tmp_path / "ids.tsv").write_text("edited")
    (tmp_path / "triples.tsv").unlink()
    before = {path: path.stat() for path in tmp_path.rglob("*.*") if path.suffix != ".tsv"}

    write_example(tmp_path)

    assert contents(tmp_path) == contents(example)
    for path, old in before.items():
        assert (path.stat().st_ino, path.stat().st_mtime_ns) == (old.st_ino, old.st_mtime_ns)
