import numpy as np
import pytest

from tests.tiny import TAXONOMY
from tests.wikis import page, write_dump
from wikityper.common.errors import InputError
from wikityper.corpus.corpus import open_corpus
from wikityper.corpus.dumps import find_dumps
from wikityper.corpus.labels import TypeSets, match_labels
from wikityper.corpus.linking import load_ties
from wikityper.corpus.snapshots import SnapshotBuilder
from wikityper.corpus.splits import Labels, Part, entities_of, split


@pytest.fixture
def corpus_of(tmp_path):
    def corpus_of(ids=None, **wikis):
        files = [tmp_path / "ids.csv"] if ids else []
        for file in files:
            file.write_text(ids)
        builder = SnapshotBuilder(tmp_path, lambda wiki: load_ties(files, wikis, [wiki]))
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
            for wiki, column in codes.items()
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
    nothing = {wiki: np.zeros(400, np.int32) for wiki in corpus}

    def parts(codes, cap=1000):
        labels = split(corpus, nothing | {"enwiki": codes}, nothing, sets, 0.25, cap)
        labels.save(tmp_path / "saved")
        wikis = Labels.load(tmp_path / "saved").wikis
        assert wikis["dewiki"].part.tolist() == wikis["enwiki"].part.tolist()
        return wikis["enwiki"].part

    birds = np.full(400, sets.code([1]), np.int32)
    everything = parts(birds)
    assert 70 < (everything == Part.VALIDATION).sum() < 130
    assert parts(birds * (np.arange(400) < 200))[:200].tolist() == everything[:200].tolist()
    assert (parts(birds, cap=100) != Part.NONE).sum() == 50
    only_tree = int(np.argmax(everything == Part.VALIDATION))
    birds[only_tree] = sets.code([2])
    assert parts(birds)[only_tree] == Part.TRAIN
