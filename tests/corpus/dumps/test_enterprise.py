import gzip
import tarfile

import pytest

from tests.corpus.dump_files import articles, build, enterprise, read, saved, tarred
from wikityper.common.errors import InputError
from wikityper.corpus.dumps import find_dumps
from wikityper.corpus.media import resolve

NAME = "enwiki-NS0-20240601-ENTERPRISE-HTML.json.tar.gz"
UPLOADS = "//upload.wikimedia.org/wikipedia/commons"
OTTER = f"""<body><table class="infobox"><tr><td>
<img src="{UPLOADS}/thumb/a/ab/Sea_otter%2C_1.jpg/250px-Sea_otter%2C_1.jpg">
<img src="{UPLOADS}/thumb/c/cd/Pen.svg/15px-Pen.svg.png"><img src="{UPLOADS}/1/12/Range.png">
</td></tr></table><p>The <b>otter</b> is a <a href="./Weasel_family#Kinds">mustelid</a> of the
<a href="./Why%3F_Bay?action=edit&amp;redlink=1">bay</a>.<a href="./Help:IPA"></a>
<a href="https://example.org/Fish">Fish</a></p></body>"""


def test_a_record_gives_every_field(tmp_path):
    content = enterprise(
        7,
        "Otter",
        OTTER,
        version={"identifier": 70},
        main_entity={"identifier": "Q200184"},
        categories=[{"name": "Category:Otters"}],
        templates=[{"name": "Template:Taxobox"}, {"name": "Module:Taxobox"}],
        redirects=[{"name": "Otters"}, {"name": "Draft:Otter"}],
    )
    content += enterprise(8, "Category:Otters", "", namespace={"identifier": 14})
    content += enterprise(9, "Gone", "", event={"type": "delete"})
    _, (otter,), redirects, skipped, _ = read(tmp_path / "a.ndjson", content)
    assert (otter.wiki, otter.page_id, otter.revision, otter.qid) == ("enwiki", 7, 70, "Q200184")
    assert (otter.text, otter.html) == ("The otter is a mustelid of the bay. Fish", OTTER)
    assert (otter.links, otter.anchors) == (["Weasel family", "Why? Bay"], ["mustelid", "bay"])
    assert (otter.categories, otter.templates) == (["Otters"], ["Taxobox"])
    assert otter.pictures == ["Sea otter, 1.jpg", "Range.png"]
    assert (redirects, skipped) == ([("Otters", "Otter")], [])
    assert resolve("", f"{UPLOADS}/1/12/Range.png") is None


@pytest.mark.parametrize("layout", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_an_archive_is_one_snapshot_with_each_page_s_last_revision(tmp_path, layout):
    def revision(number):
        return enterprise(1, "A", f"<p>v{number}</p>", version={"identifier": number})

    files = {
        "._enwiki_0.ndjson": b"\0\5",
        "enwiki_0.ndjson": revision(2) + revision(3).rstrip(),
        "long/" * 30 + "enwiki_1.ndjson": revision(1) + b"{}\n" + enterprise(2, "B", "<p>b</p>"),
    }
    wiki = build(saved(tmp_path / NAME, gzip.compress(tarred(files, format=layout))))
    assert [article.text for article in articles(wiki).values()] == ["v3", "b"]
    assert (wiki.snapshot.wiki, wiki.snapshot.date) == ("enwiki", "20240601")
    assert "enwiki_1.ndjson, line 2: the record cannot be read" in wiki.snapshot.skipped[0]


def test_a_file_may_hold_several_wikis_unless_it_is_named_after_one(tmp_path):
    content = enterprise(1, "A", "<p>a</p>") + enterprise(1, "B", "<p>b</p>", wiki="dewiki")
    mixed = read(tmp_path / "mixed.ndjson", content)
    assert [(a.wiki, a.title) for a in mixed.articles] == [("enwiki", "A"), ("dewiki", "B")]
    named = read(tmp_path / "enwiki_namespace_0_0.ndjson", content)
    assert (named.pages, len(find_dumps([named.dump.path]))) == ([("A", "a")], 1)
    assert "'dewiki'" in named.skipped[0].cause


def test_an_archive_that_ends_between_files_is_not_taken_for_whole(tmp_path):
    whole = tarred({f"{n}.ndjson": enterprise(n, "A", "<p>a</p>") for n in (1, 2)})
    first = read(tmp_path / NAME, whole[:1024])
    assert (len(first.articles), first.cut) == (1, True)
    with pytest.raises(InputError, match="tar archive is damaged"):
        read(tmp_path / NAME, whole[:1024] + b"x" + whole[1025:])
