import csv

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tiny import TAXONOMY
from tests.wikis import page, write_dump, write_labels
from wikityper.common.errors import InputError
from wikityper.corpus.derive.classes import MAX_CLASS_STEPS, class_evidence
from wikityper.corpus.derive.rules import ENE_V8_RULES, Rule, read_rules
from wikityper.corpus.taxonomy.files import load_taxonomy
from wikityper.extractors.entities.item import Item
from wikityper.pipeline.job import Job
from wikityper.pipeline.settings.config import build_config
from wikityper.pipeline.stages.fit import fit
from wikityper.pipeline.stages.fit_data import WorkspaceData
from wikityper.pipeline.stages.ingest import ingest
from wikityper.pipeline.workspace import Workspace

HUMAN, CITY, SETTLEMENT, PROVINCE, BUSINESS, UNIVERSITY = (
    f"Q{number}" for number in (5, 515, 486972, 34876, 4830453, 3918)
)


@pytest.fixture
def ingested(tmp_path):
    def ingested(wikis=(), triples=None, **settings):
        for wiki, pages in dict(wikis).items():
            write_dump(tmp_path / "dumps", pages, wiki)
        if triples:
            (tmp_path / "triples.tsv").write_text(triples.replace(" ", "\t").replace(",\t", "\n"))
        settings |= {"dump": [tmp_path / "dumps"], "triples": list(tmp_path.glob("triples.tsv"))}
        job = Job(Workspace(tmp_path / "ws"), build_config(settings))
        ingest(job, True)
        return job

    return ingested


def items(count):
    return [page(n, wikibase_item=f"Q{9000 + n}") for n in range(1, count + 1)]


def using(number, *templates, **fields):
    return page(number, template=[f"Template:{name}" for name in templates], **fields)


def known(job, wiki="enwiki"):
    labels, nodes = job.labels(), job.taxonomy().nodes
    codes = job.corpus().by_wiki(labels.known)[wiki]
    return ["+".join(nodes[n].name for n in labels.sets[c]) for c in codes]


def hinted(job, wiki="enwiki"):
    names = [*(node.name for node in job.taxonomy().nodes), ""]
    return [names[hint] for hint in job.corpus().by_wiki(job.labels().hints)[wiki]]


def sources(job, wiki="enwiki"):
    labels, corpus = job.labels(), job.corpus()
    rows = corpus.find(wiki, corpus[wiki].page_ids)
    return [labels.source(row) if labels.known[row] else "" for row in rows]


def test_the_nearest_specific_class_decides_and_a_conflict_gives_nothing(ingested):
    job = ingested(
        {"enwiki": items(7)},
        f"Q9001 P31 {HUMAN}, Q9002 P31 Q71, Q71 P279 Q72, Q72 P279 Q71, Q72 P279 {CITY}, "
        f"Q9003 P31 {BUSINESS}, Q9003 P31 Q73, Q73 P279 {UNIVERSITY}, "
        f"Q9004 P31 {CITY}, Q9004 P31 {PROVINCE}, Q9005 P31 Q71, Q9005 P31 {PROVINCE}, "
        f"Q9006 P31 Q74, Q74 P279 Q74, Q9007 P19 {CITY}, Q9007 P31 town",
    )
    assert hinted(job) == ["Person", "City", "School", "", "Province", "", ""]
    assert known(job) == [""] * 7


def test_kinds_of_things_and_taxa_go_by_what_is_above_them(ingested):
    job = ingested(
        {"enwiki": items(3)},
        "Q9001 P279 Q1798603, Q9002 P279 Q41176, Q9003 P171 Q71, Q71 P171 Q5113, Q5113 P171 Q430",
    )
    assert hinted(job) == ["Musical_Instrument", "CONCEPT", "Bird"]


class OneItem:
    def batches(self, fields):
        yield pa.record_batch({"qid": ["Q99"]})


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12)), max_size=25))
def test_any_class_graph_gives_what_a_plain_search_finds(edges):
    rows = [("Q99", "P31", "Q12"), *((f"Q{a}", "P279", f"Q{b}") for a, b in edges)]
    batch = pa.record_batch(list(zip(*rows, strict=True)), names=["head", "relation", "tail"])
    rules = [Rule(n, "class", f"Q{n}") for n in (1, 2, 3)]
    found = class_evidence({"enwiki": OneItem()}, [batch], rules)[0].types.tolist()
    level = {12}
    for _ in range(MAX_CLASS_STEPS):
        level = level if level & {1, 2, 3} else {b for a, b in edges if a in level}
    nearest = list(level & {1, 2, 3})
    assert found == ([-1] if len(nearest) > 1 else nearest)


def test_templates_hint_at_an_entity_in_all_its_wikis(ingested):
    english = [
        using(1, "Infobox film", "Cite web", wikibase_item="Q9001"),
        using(2, "Infobox settlement", "Infobox U.S. state"),
        using(3, "Infobox film", "Infobox book"),
        using(4, "Disambiguation"),
        using(5, "Personendaten"),
        using(6, "Infobox settlement", wikibase_item="Q9006"),
    ]
    german = [page(1, wikibase_item="Q9001"), using(2, "Personendaten")]
    rules = {"rules": ENE_V8_RULES}
    job = ingested({"enwiki": english, "dewiki": german}, f"Q9006 P31 {PROVINCE}", derive=rules)
    assert hinted(job) == ["Movie", "Province", "", "IGNORED", "", "Province"]
    assert hinted(job, "dewiki") == ["Movie", "Person"]


def test_labels_leave_the_hints_of_other_pages_unless_told_otherwise(ingested, tmp_path):
    own = [write_labels(tmp_path / "own.tsv", {1: "God"})]
    job = ingested({"enwiki": items(2)}, f"Q9002 P31 {HUMAN}", labels=own)
    assert (known(job), hinted(job)) == (["God", ""], ["", "Person"])
    assert hinted(ingested(labels=own, derive={"when": "unlabelled"})) == ["", ""]


def test_corrections_replace_other_labels_and_outlive_their_pages(ingested, tmp_path):
    merged = {"redirect": [{"namespace": 0, "title": "Gone"}]}
    pages = [page(1), using(2, "Infobox film"), using(3, "Infobox film", **merged)]
    given = {"labels": [write_labels(tmp_path / "own.tsv", {1: "God"})]}
    corrections = ingested({"enwiki": pages}, **given).workspace.corrections
    header, gone = "wiki\tpage_id\ttitle\tlabel\n", "enwiki\t77\tGone\tGod\nfrwiki\t1\tRa\tGod\n"
    rows = "enwiki\t1\tPage 1\t1.1\nenwiki\t2\tPage 2\tShow\nenwiki\t2\tPage 2\tBook\n"
    corrections.write_text(header + rows + gone)
    job = ingested(**given)
    assert known(job) == ["Person", "Show+Book", ""]
    assert sources(job) == ["label", "label", ""]
    for rest in (gone, ""):
        corrections.write_text(header + rest)
        assert known(ingested(**given)) == ["God", "", ""]


def test_unchanged_labels_are_kept(ingested):
    before = ingested({"enwiki": [page(1)]}).workspace.labels.stat().st_ino
    assert ingested().workspace.labels.stat().st_ino == before


def test_classes_are_kept_out_of_the_features(ingested):
    others = ", ".join(f"Q{n} P1 Q{n + 1}" for n in range(100, 200))
    job = ingested({"enwiki": items(2)}, f"Q9001 P171 Q5113, Q9002 P31 {HUMAN}, {others}")
    extractor = job.extractor("relations")
    assert fit(job, "relations").computed == 1
    extractor.load(next(job.workspace.fitted.rglob("weights")))
    assert extractor.encode([Item("Q9001"), Item("Q9002")]).present.tolist() == [True, False]


def test_rules_serve_a_users_own_taxonomy(ingested, tmp_path):
    (tmp_path / "types.csv").write_text("id,parent,ene\nanimal,,Bird\nplace,,Location\n")
    (rules := tmp_path / "rules.csv").write_text(
        "Type;Kind;Value\nAnimal;Template;{{taxo_box}}\nplace;class;wd:q515\n"
    )
    pages = [using(1, "Taxo box"), page(2, wikibase_item="Q9002"), using(3, "Infobox film")]
    settings = {"taxonomy": str(tmp_path / "types.csv")}
    shipped = ingested({"enwiki": pages}, f"Q9002 P31 {CITY}", **settings)
    assert hinted(shipped) == ["", "place", ""]
    assert hinted(ingested(derive={"rules": rules}, **settings)) == ["animal", "place", ""]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("brid,class,Q1,", "line 2: 'brid' is not a type"),
        ("bird,clas,Q1,", "did you mean 'class'"),
        ("bird,class,sparrow,", "Wikidata id such as Q5"),
        ("bird,template,,", "no value"),
        ("bird,class,Q1,maybe", "general is yes or empty"),
        ("bird,class,Q1,\ntree,class,q1,", "line 3: line 2 has another rule"),
        ("", "holds no rules"),
    ],
)
def test_faults_in_a_table_are_named(tmp_path, rows, message):
    (tmp_path / "rules.csv").write_text(f"type,kind,value,general\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_rules(tmp_path / "rules.csv", TAXONOMY)


def test_the_shipped_table_names_leaves_only():
    ene = load_taxonomy("ene")
    leaves = set(range(len(ene))) - set(ene.parents)
    assert {rule.type for rule in read_rules(ENE_V8_RULES, ene)} <= leaves


def test_the_shipped_classes_have_their_wikidata_names(shared):
    def rows(path, skip=0):
        return csv.DictReader(path.read_text("utf-8").splitlines()[skip:], dialect="excel-tab")

    names = {row["qid"]: row["name"] for row in rows(shared / "typed/wikidata_class_names.tsv")}
    ours = {(row["value"], row["name"]) for row in rows(ENE_V8_RULES, 1) if row["value"] in names}
    assert len(ours) > 800
    assert ours - set(names.items()) == {("Q9174", "religion")}  # its label there is vandalised


def test_of_vast_triples_only_those_about_the_corpus_are_read(ingested, tmp_path, monkeypatch):
    (ids := tmp_path / "ids.csv").write_text("title,qid\nElsewhere,Q7\n")
    pages = [page(1, wikibase_item="Q1", outgoing_link=["Elsewhere", "Unknown"]), page(2)]
    job = ingested({"enwiki": pages}, "Q1 P1 Q2, Q2 P1 Q1, Q7 P1 Q3, Q8 P1 Q9", ids=[ids])
    for limit, heads in [(4, ["Q1", "Q2", "Q7", "Q8"]), (3, ["Q1", "Q7"])]:
        monkeypatch.setattr("wikityper.pipeline.stages.fit_data.MAX_WHOLE_TRIPLES", limit)
        data = WorkspaceData(job, job.extractor("relations"), tmp_path)
        assert pa.Table.from_batches(data.triples())["head"].to_pylist() == heads
