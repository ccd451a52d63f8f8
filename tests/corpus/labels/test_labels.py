import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.corpus.dump_files import articles, build, saved
from tests.tiny import TAXONOMY
from tests.wikis import page, write_dump
from wikityper.common.errors import InputError
from wikityper.common.hashing import hash_of
from wikityper.corpus.corpus import Corpus, open_corpus
from wikityper.corpus.dumps import find_dumps
from wikityper.corpus.labels.matching import TypeSets, match_corrections, match_labels
from wikityper.corpus.labels.splits import Labels, Part, entities_of, split
from wikityper.corpus.snapshots import SnapshotBuilder
from wikityper.corpus.snapshots.linking import load_id_table
from wikityper.corpus.taxonomy.files import load_taxonomy


@pytest.fixture
def corpus_of(tmp_path):
    def corpus_of(ids=None, **wikis):
        files = [tmp_path / "ids.csv"] if ids else []
        for file in files:
            file.write_text(ids)
        builder = SnapshotBuilder(tmp_path, lambda wiki: load_id_table(files, wikis, [wiki]))
        for wiki, pages in wikis.items():
            builder.build_newest(find_dumps([write_dump(tmp_path / "dumps", pages, wiki)]), None)
        return open_corpus(tmp_path)

    return corpus_of


@pytest.fixture
def matched(tmp_path):
    def matched(corpus, text, name="labels.csv"):
        (tmp_path / name).write_text(text)
        sets = TypeSets()
        codes = match_labels([tmp_path / name], corpus, TAXONOMY, sets)
        return {
            wiki: [[TAXONOMY.nodes[position].id for position in sets.sets[code]] for code in column]
            for wiki, column in Corpus(corpus).by_wiki(codes).items()
        }

    return matched


def test_labels_find_pages_by_id_title_or_redirect(corpus_of, matched):
    def redirect(title):
        return [{"namespace": 0, "title": title}]

    pages = [
        page(1),
        page(2),
        page(3, redirect=redirect("Old")),
        page(4, redirect=redirect("Part")),
    ]
    rows = "1,Renamed,bird\n1,,life\n,page_2,tree\n,Old,river\n,Part,bird\n4,,tree\n77,Gone,bird\n"
    found = matched(corpus_of(enwiki=pages), "page_id,title,label\n" + rows)
    assert found == {"enwiki": [["life", "bird"], ["tree"], ["river"], ["tree"]]}


def test_a_file_finds_its_wiki_by_name_or_column_or_not_at_all(corpus_of, matched):
    corpus = corpus_of(dewiki=[page(1)], enwiki=[page(1)])
    assert matched(corpus, "page_id,label\n1,bird", "de.csv") == {
        "dewiki": [["bird"]],
        "enwiki": [[]],
    }
    assert matched(corpus, "wiki,page_id,label\nen,1,bird") == {
        "dewiki": [[]],
        "enwiki": [["bird"]],
    }
    with pytest.raises(InputError, match="line 2: which of dewiki, enwiki"):
        matched(corpus, "page_id,label\n1,bird")


def test_another_wikis_ids_are_not_taken_for_this_ones(corpus_of, matched):
    rows = "".join(f"{n},Seite {n},bird\n" for n in range(1, 6))
    with pytest.raises(InputError, match="another wiki"):
        matched(corpus_of(enwiki=map(page, range(1, 6))), "page_id,title,label\n" + rows)


def test_wikidata_ids_and_language_links_make_one_entity(corpus_of):
    ids = "wiki,page_id,en_title\nde,1,Page 1\nde,2,Page 2\nfr,1,Page 2\nde,3,Absent\nfr,2,Absent\n"
    corpus = corpus_of(
        ids,
        dewiki=[page(1), page(2), page(3), page(4)],
        enwiki=[page(1, wikibase_item="Q1"), page(2), page(4)],
        frwiki=[page(1), page(2), page(3, wikibase_item="Q1")],
    )
    entities = entities_of(corpus).tolist()
    assert [entities.index(entity) for entity in entities] == [0, 1, 2, 3, 0, 1, 6, 1, 2, 0]


def test_the_split_is_by_entity_stable_and_capped(corpus_of, tmp_path):
    pages = [page(n, wikibase_item=f"Q{n}") for n in range(1, 401)]
    corpus, sets = corpus_of(dewiki=pages, enwiki=pages), TypeSets()
    nothing = np.zeros(800, np.int32)

    def parts(codes, cap=1000):
        labels = split(corpus, np.append(nothing[:400], codes), nothing, sets, 0.25, cap)
        labels.save(tmp_path / "saved")
        wikis = corpus.by_wiki(Labels.of(pq.read_table(tmp_path / "saved")).part)
        assert wikis["dewiki"].tolist() == wikis["enwiki"].tolist()
        return wikis["enwiki"]

    birds = np.full(400, sets.code([1]), np.int32)
    everything = parts(birds)
    assert 70 < (everything == Part.VALIDATION).sum() < 130
    assert parts(birds * (np.arange(400) < 200))[:200].tolist() == everything[:200].tolist()
    assert (parts(birds, cap=100) != Part.NONE).sum() == 50
    only_tree = int(np.argmax(everything == Part.VALIDATION))
    birds[only_tree] = sets.code([2])
    assert parts(birds)[only_tree] == Part.TRAIN


NAMESAKES = [page(1, title="Mercury"), page(2, title="Mercury"), page(3)]


def test_namesakes_are_entities_of_their_own(corpus_of):
    corpus = corpus_of(enwiki=NAMESAKES)
    planet, singer, other = entities_of(corpus).tolist()
    assert planet != singer and other == hash_of("enwiki:Page 3")


def test_an_id_table_ties_a_namesake_by_its_id_only(corpus_of):
    corpus = corpus_of("page_id,title,qid\n1,Mercury,Q308\n,Page 3,Q3\n", enwiki=NAMESAKES)
    assert corpus["enwiki"].column("qid").to_pylist() == ["Q308", None, "Q3"]


def test_a_bare_id_tells_namesakes_apart_and_may_number_the_rows(corpus_of, matched):
    text = "id,title,label\n2,Mercury,bird\n1,Mercury,tree\n1,Page 3,river\n"
    found = matched(corpus_of(enwiki=NAMESAKES), text)
    assert found == {"enwiki": [["tree"], ["bird"], ["river"]]}


def test_a_shared_title_is_reported_and_not_guessed(corpus_of, matched, capfd):
    found = matched(corpus_of(enwiki=NAMESAKES), "title,label\nMercury,bird\nPage 3,tree\n")
    assert found == {"enwiki": [[], [], ["tree"]]}
    assert "several pages share, such as 'Mercury'" in capfd.readouterr().err


def test_documents_are_told_apart_by_a_text_id_or_by_case(tmp_path, matched):
    text = "id,title,text\na-1,Io,moon\na-2,Io,nymph\na-3,apple,fruit\na-4,Apple,firm\n"
    wiki = build(saved(tmp_path / "notes.csv", text))
    found = matched({"notes": wiki}, "id,title,label\na-2,Io,bird\n,apple,tree\n")["notes"]
    texts = [article.text for article in articles(wiki).values()]
    assert dict(zip(texts, found, strict=True)) == {
        "moon": [],
        "nymph": ["bird"],
        "fruit": ["tree"],
        "firm": [],
    }


def test_a_collection_may_be_named_like_a_language(corpus_of, matched):
    corpus = corpus_of(
        "wiki,page_id,qid\nfaq,1,Q1\n", faq=[page(1)], de=[page(1)], dewiki=[page(1)]
    )
    found = matched(corpus, "wiki,page_id,label\nfaq,1,bird\nde,1,tree\ndewiki,1,river\n")
    assert found == {"faq": [["bird"]], "de": [["tree"]], "dewiki": [["river"]]}
    assert corpus["faq"].column("qid").to_pylist() == ["Q1"]


@pytest.mark.parametrize(
    ("taxonomy", "cause"),
    [("ene9", "ENE v8"), ("id,name,parent\n1.6.6.1,Car,", "calls it Railroad")],
)
def test_a_correction_is_not_read_as_another_taxonomys_type(corpus_of, tmp_path, taxonomy, cause):
    corpus = corpus_of(enwiki=[page(1)])
    file = saved(tmp_path / "corrections.tsv", "page_id\tlabel\tlabel_name\n1\t_1.6.6.1\tRailroad")
    assert match_corrections(file, corpus, load_taxonomy("ene"), TypeSets()).all()
    other = load_taxonomy(saved(tmp_path / "types.csv", taxonomy) if "," in taxonomy else taxonomy)
    with pytest.raises(InputError, match=cause):
        match_corrections(file, corpus, other, TypeSets())
