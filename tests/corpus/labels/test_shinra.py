"""SHINRA's archives and records, and the two versions of ENE."""

import bz2
import gzip

import pytest

from tests.corpus.dump_files import build, cirrus, lines, read, saved, tarred, zipped
from wikityper.common.errors import InputError
from wikityper.corpus.labels.files import read_labels, read_written
from wikityper.corpus.labels.matching import TypeSets, match_labels
from wikityper.corpus.taxonomy.files import load_taxonomy

V8, V9 = load_taxonomy("ene"), load_taxonomy("ene9")
LABELS = lines({"pageid": 2, "title": "Bonn", "ENEs": [{"ENE_id": "1.5.1.1", "ENE_name": "City"}]})
DUMP = gzip.compress(cirrus({"title": "Rhein"}, {"title": "Bonn"}))


def names(path, taxonomy):
    return [
        taxonomy.nodes[at].name for record in read_labels(path, taxonomy) for at in record.types
    ]


def test_one_zip_serves_as_the_dump_and_as_the_labels(tmp_path):
    files = {
        "de/de_ENEW_LIST.json": LABELS,
        "de/dewiki-20190121-cirrussearch-content.json.gz": DUMP,
        "de/README.txt": "Notes",
        "__MACOSX/de/._de_ENEW_LIST.json": b"\0\5",
    }
    path = saved(tmp_path / "minimum_de.zip", zipped(files))
    wiki, sets = build(path), TypeSets()
    assert (wiki.snapshot.wiki, wiki.snapshot.date, wiki.size) == ("dewiki", "20190121", 2)
    codes = match_labels([path], {"dewiki": wiki}, V8, sets)
    assert [sets.sets[code] for code in codes] == [(), (V8.find("City"),)]
    assert build(path, stored=wiki) is None


def test_faults_name_the_file_in_the_zip(tmp_path):
    path = saved(tmp_path / "a.zip", zipped({"de.json": LABELS + b"{]\n"}))
    with pytest.raises(InputError, match=r"a\.zip/de\.json, line 2"):
        names(path, V8)
    with pytest.raises(InputError, match="labels, but no dump"):
        read(path)
    with pytest.raises(InputError, match="cut off or damaged"):
        read(path, zipped({"dewiki.json.gz": DUMP})[:-30])


def test_a_member_s_name_cannot_lead_out_of_its_zip(tmp_path):
    outside = saved(tmp_path / "de.json", LABELS.replace(b"Bonn", b"Outside"))
    path = saved(tmp_path / "a.zip", zipped({"../de.json": LABELS, str(outside): LABELS}))
    assert [record.title for record in read_written(path)] == ["Bonn", "Bonn"]


def test_the_japanese_labels_in_their_archive(tmp_path):
    stamps = {
        "AUTO.TOHOKU.201906": [{"prob": 0.9, "ENE_id": "0"}],
        "HAND.AIP.201904": [{"prob": 1, "ENE_id": "1.6.6.1"}],
    }
    files = {"ENEW_ENEtag_20191023.json": lines({"pageid": 5, "title": "山手線", "ENEs": stamps})}
    path = saved(tmp_path / "ENEW_ENEtag_20191023.json.tar.bz2", bz2.compress(tarred(files)))
    assert (names(path, V8), next(read_written(path)).wiki) == (["Railroad"], "jawiki")


@pytest.mark.parametrize("pack", [lambda files: gzip.compress(tarred(files)), zipped])
def test_the_members_of_an_archive_may_be_compressed_themselves(tmp_path, pack):
    files = {"a.json.bz2": bz2.compress(LABELS), "b.json.gz": gzip.compress(LABELS), "README": b"!"}
    assert names(saved(tmp_path / "labels.tgz", pack(files)), V8) == ["City", "City"]
    with pytest.raises(InputError, match="the archive is cut off"):
        names(saved(tmp_path / "labels.tgz", pack(files)[:-30]), V8)


@pytest.mark.parametrize(
    ("content", "own", "other", "name"),
    [
        (
            lines({"page_id": "1", "ENEs": {"HAND.AIP.202204": [{"ENE": "1.7.19.3"}]}}),
            V9,
            V8,
            "Award",
        ),
        (
            lines({"pageid": 1, "ENEs": {"HAND.A.201910": [{"ENE_id": "1.7.19.3"}]}}),
            V8,
            V9,
            "Movie",
        ),
        ("page_id,label,label_name\n1,1.5.4.2,Planet\n", V8, V9, "Planet"),
        ("page_id,label,label_name\n1,1.6.6.1,Road\n", V9, V8, "Road"),
        ("page_id,label\n1,1.9.4.11\n", V9, V8, "Bird"),
    ],
)
def test_labels_of_one_version_are_refused_under_the_other(tmp_path, content, own, other, name):
    path = saved(tmp_path / "labels", content)
    assert names(path, own) == [name]
    with pytest.raises(InputError, match=f"of ENE v{own.ene_version}.*--taxonomy {own.name} "):
        names(path, other)


def test_the_published_records_of_2022(shared):
    folder = shared / "formats" / "shinra"
    for kind in ("train", "output"):
        (record,) = read_labels(folder / f"shinra2022_sample_{kind}.json", V9)
        assert (record.page_id, record.types) == (8881, (V9.position["1.7.19.13"],))
    (record,) = read_written(folder / "shinra2022_sample_input.json")
    assert (record.page_id, record.labels) == (8881, ())
    with pytest.raises(InputError, match="--taxonomy ene9"):
        names(folder / "shinra2022_sample_train.json", V8)
