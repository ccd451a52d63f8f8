import bz2
import random
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.signal import accuracy
from tests.tiny import CPU, NO_MEDIA, MemoryData, fitted
from wikityper.common.errors import InputError
from wikityper.corpus.article import Article, to_batch
from wikityper.extractors.entities.graph import Graph, GraphSettings
from wikityper.extractors.entities.item import Item
from wikityper.extractors.entities.links import Links, LinksSettings
from wikityper.extractors.entities.wikipedia2vec.process import TrainingSpec, Wikipedia2VecSettings

LABELS = np.arange(120) % 4
PUBLISHED = "4 2\nthe 9 9\nENTITY/New_York 1 0\nOslo 9 9\nENTITY/Oslo 0 1\n"
STATEMENTS = [("Q60", "P17", "Q30"), ("Q585", "P17", "Q20")]


def links(**settings):
    return Links(LinksSettings(**settings), CPU)


def encode(extractor, articles):
    return extractor.encode([extractor.read(article, NO_MEDIA) for article in articles])


def linked_pages():
    """Pages with one text, which link to pages of their own kind."""
    chance = random.Random(0)
    pages = []
    for number, label in enumerate(LABELS):
        targets = [f"Page {other}" for other in chance.sample(range(label, len(LABELS), 4), 3)]
        pages.append(Article("enwiki", number, f"Page {number}", text="A page.", links=targets))
    return pages


def score(found):
    return accuracy(found[:40], LABELS[:40], found[40:], LABELS[40:])


def published(folder, name="enwiki_20180420_2d.txt", text=PUBLISHED):
    path = folder / name
    path.write_bytes(bz2.compress(text.encode()) if path.suffix == ".bz2" else text.encode())
    return path


def test_the_label_is_learnt_from_the_links_and_not_from_shuffled_ones(tmp_path, capfd):
    pages = linked_pages()
    extractor = fitted(links(), tmp_path / "first", corpus=pages)
    found = encode(extractor, pages)
    assert score(found) > 0.95
    assert score(encode(extractor, random.Random(0).sample(pages, len(pages)))) < 0.45
    assert np.array_equal(encode(extractor, pages[7:8]).values, found.values[7:8])
    again = fitted(links(), tmp_path / "again", corpus=pages)
    assert np.array_equal(encode(again, pages).values, found.values)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("settings", [{}, {"mentions": True, "workers": 2, "max_characters": 0}])
def test_entities_are_learnt_from_words_written_without_spaces(tmp_path, settings):
    """Each entity is linked once, by a page that nothing links to: only its context tells."""
    chance = random.Random(0)
    pages = []
    for number, label in enumerate(LABELS):
        words = [chr(0x4E00 + 10 * label + chance.randrange(2)) for _ in range(8)]
        text = "".join([*words[:4], "名", *words[4:]]) * 10
        targets = [f"名{number}"] * 10
        pages.append(
            Article("zhwiki", number, f"页{number}", text=text, links=targets, anchors=["名"] * 10)
        )
    assert score(encode(fitted(links(**settings), tmp_path, corpus=pages), pages)) > 0.8


@pytest.mark.parametrize("corpus", [[], [Article("enwiki", 1, "Alone", text="No links here.")]])
def test_with_nothing_to_learn_from_every_article_is_absent(tmp_path, corpus):
    extractor = fitted(links(), tmp_path, corpus=corpus)
    assert encode(extractor, [Article("enwiki", links=["Oslo"])]).present.tolist() == [False]
    assert extractor.read(Article("enwiki"), NO_MEDIA) is None
    assert len(extractor.encode([])) == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("enwiki_20180420_2d.txt.bz2", PUBLISHED),
        ("enwiki.txt", "the\t9 9\nENTITY/New York\t1 0\nENTITY/Oslo\t0 1\n"),
    ],
)
def test_other_wikis_reach_published_vectors_through_wikidata_ids(tmp_path, name, text):
    pages = [
        Article("enwiki", 1, "New York", qid="Q60", links=["Oslo", "New York", "Oslo", "Rare"]),
        Article("dewiki", 1, "Oslo", qid="Q585", same_as="enwiki:Oslo", links=["Oslo"]),
        Article("dewiki", 2, links=["Neuyork"], link_qids=["Q60"]),
        Article("dewiki", 3, links=["Kristiania", "Selten"], link_qids=["Q585", ""]),
    ]
    extractor = fitted(links(vectors=published(tmp_path, name, text)), tmp_path, corpus=pages)
    found = encode(extractor, pages)
    assert found.present.tolist() == [True, False, True, True]
    np.testing.assert_allclose(found.values, [[0.707, 0.707], [0, 0], [1, 0], [0, 1]], atol=1e-3)


def test_ids_of_link_targets_serve_where_the_target_has_no_article(tmp_path):
    pages = [
        Article("enwiki", 1, links=["Oslo"], link_qids=["Q585"]),
        Article("dewiki", 1, links=["Kristiania"], link_qids=["Q585"]),
    ]
    extractor = fitted(links(vectors=published(tmp_path)), tmp_path, corpus=pages)
    assert encode(extractor, pages).values.tolist() == [[0, 1], [0, 1]]


def test_both_halves_stand_side_by_side(tmp_path):
    pages = [Article("enwiki", 1, links=["Oslo", "Bergen"], link_qids=["", "Q26793"])]
    items = published(tmp_path, "items.tsv", "Q26793\t0\t0\t5\n")
    extractor = fitted(
        links(vectors=published(tmp_path), graph_vectors=items), tmp_path, corpus=pages
    )
    assert encode(extractor, pages).values.tolist() == [[0, 1, 0, 0, 1]]


def test_triples_replace_training_and_are_trained_on_once_for_both_aspects(tmp_path):
    page = Article("enwiki", 1, "A", links=["Oslo"], link_qids=["Q585"])
    own = fitted(Graph(GraphSettings(), CPU), tmp_path, statements=STATEMENTS).encode(
        [Item("Q585")]
    )
    first = (tmp_path / "fitted").rename(tmp_path / "graph")
    extractor = fitted(links(), tmp_path, statements=STATEMENTS, corpus=[page])
    assert np.array_equal(encode(extractor, [page]).values, own.values)
    assert (first / "items.safetensors").samefile(tmp_path / "fitted" / "items.safetensors")


def test_a_pickle_is_loaded_only_on_request(tmp_path):
    from wikipedia2vec import Wikipedia2Vec

    path = tmp_path / "enwiki_20180420_2d.pkl"
    Wikipedia2Vec.load_text(str(published(tmp_path))).save(str(path))
    with pytest.raises(InputError, match=r"links\.allow_pickle=true"):
        fitted(links(vectors=path), tmp_path)
    extractor = fitted(links(vectors=path, allow_pickle=True), tmp_path)
    assert encode(extractor, [Article("enwiki", links=["New York"])]).values.tolist() == [[1, 0]]
    with pytest.raises(InputError):
        fitted(links(vectors=path.rename(tmp_path / "disguised.txt")), tmp_path)


@pytest.mark.parametrize(
    ("settings", "has_triples", "needed"),
    [
        ({}, False, True),
        ({}, True, False),
        ({"train": True}, True, True),
        ({"train": False}, False, False),
        ({"graph_vectors": "items.tsv"}, False, False),
        ({"vectors": "enwiki.txt.bz2"}, False, False),
        ({"vectors": "enwiki.pkl.bz2", "allow_pickle": True}, True, True),
    ],
)
def test_only_training_and_pickles_need_the_extra(monkeypatch, settings, has_triples, needed):
    monkeypatch.setitem(sys.modules, "wikipedia2vec", None)
    with pytest.raises(InputError, match="needs the extra") if needed else nullcontext():
        links(**settings).check_installed(has_triples)


def test_without_the_extra_text_vectors_work_and_triples_without_ids_do_not(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wikipedia2vec", None)
    extractor = fitted(links(vectors=published(tmp_path)), tmp_path / "text")
    assert encode(extractor, [Article("enwiki", links=["Oslo"])]).values.tolist() == [[0, 1]]
    with pytest.raises(InputError, match="needs the extra"):
        fitted(links(), tmp_path / "triples", statements=STATEMENTS, corpus=linked_pages())


def test_impossible_settings_are_refused(tmp_path):
    with pytest.raises(InputError, match="not both"):
        links(vectors=tmp_path, train="true").identity()
    with pytest.raises(InputError, match="no 'frwiki' to train on; its wikis are enwiki"):
        fitted(links(wiki="frwiki"), tmp_path, corpus=linked_pages())


@given(st.text(st.characters(categories=["L", "N", "P", "S"], exclude_characters="_"), min_size=1))
def test_any_title_is_found_in_a_published_file(tmp_path_factory, word):
    folder = tmp_path_factory.mktemp("titles")
    path = published(folder, text=f"ENTITY/{word}_1 0 1\n")
    page = Article("enwiki", links=[f"{word} 1"])
    assert encode(fitted(links(vectors=path), folder), [page]).values.tolist() == [[0, 1]]


def test_the_basis_follows_the_training_wiki_article_by_article(tmp_path):
    def basis(corpus):
        return set(links().basis(MemoryData(None, tmp_path, corpus=corpus)))

    pages = linked_pages()
    edited = [replace(pages[0], links=["Other"]), *pages[1:], Article("dewiki", 1, "Neu")]
    assert len(basis(pages)) == len(pages)
    assert len(basis(edited) - basis(pages)) == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_training_stops_when_its_parent_is_gone(tmp_path, workers):
    pages = to_batch(linked_pages())
    with pa.ipc.new_file(tmp_path / "pages", pages.schema) as writer:
        writer.write(pages)
    settings = Wikipedia2VecSettings(iterations=10_000, workers=workers)
    job = TrainingSpec(
        settings=settings, seed=0, articles=120, pages=tmp_path / "pages", table=tmp_path / "table"
    )
    command = [
        sys.executable,
        "-m",
        "wikityper.extractors.entities.wikipedia2vec.train",
        job.model_dump_json(),
    ]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert len(child.stdout.read(300)) == 300  # it is training
    child.communicate(timeout=60)  # closes stdin, and waits for every process that holds stdout
    assert child.returncode == 1
    assert not job.table.exists()
