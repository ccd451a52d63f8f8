import gzip
import json
import random
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from tests.signal import accuracy
from tests.tiny import CPU, NO_MEDIA, MemoryData, fitted
from wikityper.common.errors import InputError
from wikityper.corpus.article import Article
from wikityper.extractors.entities import keys, published
from wikityper.extractors.entities.graph import Graph, GraphSettings
from wikityper.extractors.entities.item import Item

ITEMS = [f"Q{number}" for number in range(1, 101)]
LABELS = np.arange(len(ITEMS)) % 4
NAMES = [
    '"a \\"quoted\\" #literal, with spaces"@en',
    "<http://www.wikidata.org/entity/Q1>",
    '"Q2"',
    "<http://www.wikidata.org/entity/Q3>",
    "<http://www.wikidata.org/entity/Q2>",
]
VECTORS = np.array([[9, 9], [3, 4], [9, 9], [1, 0], [0, -2]], np.float32)
CORPUS = [Article(qid="Q1"), Article(qid="Q2"), Article(qid="Q404"), Article()]


def graph(**settings):
    return Graph(GraphSettings(**settings), CPU)


def statements():
    """300 triples, in which items of one kind point at the same few things."""
    choose = random.Random(0).randrange
    return [
        (item, f"P{relation}", f"Q{1000 + 100 * label + 10 * relation + choose(3)}")
        for item, label in zip(ITEMS, LABELS, strict=True)
        for relation in (1, 2, 3)
    ]


def write_tsv(path, names=NAMES, vectors=VECTORS):
    rows = ["\t".join([name, *map(str, row)]) for name, row in zip(names, vectors, strict=True)]
    relation = "<http://www.wikidata.org/prop/direct/P31>\t7\t7"
    text = "\n".join([f"{len(rows)}\t1\t2", *rows, relation, ""]).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def write_pair(folder, names=NAMES, vectors=VECTORS):
    (folder / "v1_names.json.gz").write_bytes(gzip.compress(json.dumps(names).encode()))
    np.save(folder / "v1_vectors.npy", vectors)
    return folder / "v1_names.json.gz", folder / "v1_vectors.npy"


def test_the_label_is_learnt_from_the_item_and_not_from_a_shuffled_one(tmp_path, capfd):
    extractor = fitted(graph(), tmp_path, statements=statements())

    def score(items):
        found = extractor.encode([*map(Item, items)])
        return accuracy(found[:40], LABELS[:40], found[40:], LABELS[40:])

    assert score(ITEMS) > 0.95
    assert score(random.Random(0).sample(ITEMS, len(ITEMS))) < 0.45
    assert capfd.readouterr().out == ""


def test_training_repeats_from_the_seed(tmp_path):
    def table(name, seed):
        fitted(graph(), tmp_path / name, statements=statements(), seed=seed)
        return load_file(tmp_path / name / "fitted" / "items.safetensors")["vectors"]

    first = table("first", 0)
    assert np.array_equal(first, table("again", 0))
    assert not np.array_equal(first, table("other", 1))


def test_classes_are_left_out_and_unknown_items_are_absent(tmp_path):
    rows = [("Q1", "P17", "Q2"), ("Q3", "P31", "Q5"), ("Q5", "P279", "Q6")]
    found = fitted(graph(), tmp_path, statements=rows).encode(
        [*map(Item, ["Q1", "Q2", "Q3", "Q5", "Q9"])]
    )
    assert found.present.tolist() == [True, True, False, False, False]
    assert not found.values[2:].any()
    assert graph().read(Article(), NO_MEDIA) is None


def test_without_triples_every_article_is_absent(tmp_path):
    extractor = fitted(graph(), tmp_path)
    assert extractor.encode([*map(Item, ["Q1"])]).present.tolist() == [False]
    assert extractor.encode([]).values.shape == (0, 1)


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: write_tsv(folder / "v1.tsv"),
        lambda folder: write_tsv(folder / "v1.tsv.gz"),
        lambda folder: write_pair(folder)[0],
        lambda folder: write_pair(folder)[1],
    ],
)
def test_published_vectors_are_kept_for_the_needed_items_only(tmp_path, write):
    source = tmp_path / "source"
    source.mkdir()
    extractor = fitted(graph(vectors=write(source)), tmp_path, corpus=CORPUS)
    extractor.close()
    shutil.rmtree(source)
    extractor.load((tmp_path / "fitted").rename(tmp_path / "moved"))
    found = extractor.encode([*map(Item, ["Q2", "Q1", "Q3", "Q404"])])
    assert found.present.tolist() == [True, True, False, False]
    np.testing.assert_allclose(found.values[:2], [[0, -1], [0.6, 0.8]], atol=1e-3)
    assert extractor.encode([]).values.shape == (0, 2)


@pytest.mark.parametrize("numbers", ["1", "1\t2\t3", "1\tx", "1\tnan", "1\t1e9", ""])
def test_a_bad_row_is_refused_with_its_line(tmp_path, numbers):
    path = tmp_path / "v.tsv"
    path.write_text(f"Q1\t1\t2\nQ2\t{numbers}\n")
    with pytest.raises(InputError, match=r"v\.tsv, line 2: expected 2 numbers"):
        fitted(graph(vectors=path), tmp_path, corpus=CORPUS)


def test_files_that_are_not_whole_are_refused(tmp_path):
    def refusal(path):
        with pytest.raises(InputError) as caught:
            fitted(graph(vectors=path), tmp_path, corpus=CORPUS)
        return caught.value.cause

    assert "no line starts" in refusal(write_tsv(tmp_path / "words.tsv", list("abcde")))
    packed = write_tsv(tmp_path / "v.tsv.gz")
    packed.write_bytes(packed.read_bytes()[:-20])
    assert "cannot be read" in refusal(packed)
    assert "expected 5 names" in refusal(write_pair(tmp_path, NAMES[1:])[0])
    assert "expected 5 names" in refusal(write_pair(tmp_path, [*NAMES, "more"])[0])
    assert "JSON list" in refusal(write_pair(tmp_path, [1, 2, 3, 4, 5])[0])
    assert "floats" in refusal(write_pair(tmp_path, vectors=VECTORS.astype(object))[0])
    names, array = write_pair(tmp_path)
    array.write_bytes(array.read_bytes()[:-4])
    assert "cut off" in refusal(names)
    array.unlink()
    assert "v1_vectors.npy is not there" in refusal(names)


@given(st.lists(st.text('"\\,[] \né', max_size=4), max_size=40), st.sampled_from([None, 1]))
def test_names_are_read_across_block_ends(tmp_path_factory, names, indent):
    folder = tmp_path_factory.mktemp("names")
    path, _ = write_pair(folder, vectors=np.eye(len(names) + 1)[:, ::-1].copy())
    path.write_text(json.dumps([*names, "Q1"], indent=indent, ensure_ascii=False), "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(published, "MAX_LINE", 16)
        found = fitted(graph(vectors=path), folder, corpus=CORPUS).encode([*map(Item, ["Q1"])])
    assert found.values[0].tolist() == [1] + [0] * len(names)


def test_the_basis_is_bounded_and_changes_as_much_as_the_triples(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "SAMPLE_SIZE", 1000)

    def basis(start):
        rows = [(f"Q{number}", "P1", "Q1") for number in range(start, start + 10_000)]
        return graph().basis(MemoryData(None, tmp_path, statements=rows))

    assert len(basis(0)) == 1000
    assert np.isin(basis(100), basis(0)).mean() == pytest.approx(0.99, abs=0.01)
    assert np.isin(basis(5000), basis(0)).mean() == pytest.approx(0.5, abs=0.06)


def test_each_wiki_has_its_own_row_so_that_reading_stays_in_order():
    pages = [Article(wiki=wiki, qid="Q1") for wiki in ("dewiki", "enwiki")]
    assert len({graph().read(page, NO_MEDIA) for page in pages}) == 2
