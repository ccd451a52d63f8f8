import base64
import json
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.wikis import page
from wikityper.common.errors import InputError
from wikityper.corpus.download import cache, server, thumbnails
from wikityper.corpus.download.cache import DumpCache
from wikityper.corpus.download.server import DownloadError, Server
from wikityper.corpus.download.thumbnails import Thumbnails


def pages(first, last):
    """With text that does not compress away: about 250 bytes each."""
    return [page(n, text=random.Random(n).randbytes(220).hex()) for n in range(first, last + 1)]


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr(server, "sleep", pauses.append)
    monkeypatch.setattr(cache, "FIRST_HEAD_BYTES", 2**14)
    return pauses


@pytest.fixture
def update(mirror, tmp_path):
    def update(wiki="enwiki", limit=0, url=None, contact=""):
        mirror.requests.clear()
        here = DumpCache(tmp_path / wiki, wiki, limit)
        with closing(Server(url or mirror.url, contact)) as site:
            here.update(site)
        return here.newest()

    return update


def holds(download, mirror, paths):
    return [part.read_bytes() for part in download.parts] == [mirror.files[path] for path in paths]


def test_the_newest_complete_cirrus_dump_is_fetched_once(mirror, update):
    shards = [pages(1, 3), pages(4, 6), pages(7, 9)]
    mirror.add_cirrus("enwiki", "20251228", shards)
    paths = mirror.add_cirrus("enwiki", "20260104", shards)
    del mirror.files[mirror.add_cirrus("enwiki", "20260111", shards)[1]]
    mirror.add_cirrus("enwiki", "20260118", shards, complete=False)
    mirror.add_cirrus("dewiki", "20260125", shards)
    mirror.add_xml("enwiki", "20260201", shards)

    first = update(contact="ada@example.org")
    assert (first.date, first.page_props) == ("20260104", [])
    assert holds(first, mirror, paths)
    (agent,) = {request.headers["User-Agent"] for request in mirror.requests}
    assert agent.startswith("wikityper/") and "ada@example.org" in agent
    assert update() == first
    assert mirror.fetched() == []


def test_xml_comes_in_page_order_with_page_props(mirror, update):
    parts = [pages(n, n) for n in range(1, 12)]
    paths = mirror.add_xml("enwiki", "20260101", parts)
    del mirror.files[mirror.add_xml("enwiki", "20260120", parts)[5]]  # still being copied
    mirror.add_xml("enwiki", "20260201", parts, status="in-progress")
    mirror.add_export("enwiki", "2026-02-01", pages(1, 11), complete=False)
    here = update()
    assert holds(here, mirror, paths)
    assert [file.name for file in here.page_props] == ["enwiki-20260101-page_props.sql.gz"]

    mirror.add_export("enwiki", "2026-02-01", pages(1, 11))
    assert [file.name for file in [*update().parts, *update().page_props]] == [
        "enwiki-20260201-p1p11.xml.bz2",
        "enwiki-20260201-page_props.sql.gz",
    ]


def test_dropped_connections_cost_no_byte_twice(mirror, update):
    paths = mirror.add_cirrus("enwiki", "20260104", [pages(1, 100)])
    mirror.drop_after = 2000
    assert holds(update(), mirror, paths)
    assert len(mirror.fetched()) > 10
    assert mirror.served == len(mirror.files[paths[0]])


@pytest.mark.parametrize("change", [None, "same size", "shorter"])
@pytest.mark.parametrize("ignores_range", [False, True])
def test_a_later_run_carries_on_unless_the_file_changed(mirror, update, change, ignores_range):
    (path,) = mirror.add_cirrus("enwiki", "20260104", [pages(1, 100)])
    mirror.drop_after, mirror.ignores_range = 9000, True
    with pytest.raises(DownloadError, match="cannot be reached"):
        update()
    mirror.drop_after, mirror.ignores_range, mirror.served = None, ignores_range, 0
    if change:
        mirror.files[path] = (
            b"BZh" + mirror.files[path][:2:-1][: 99 if change == "shorter" else None]
        )
        mirror.modified = "Fri, 02 Jan 2026 00:00:00 GMT"
    assert holds(update(), mirror, [path])
    if not change and not ignores_range:
        assert mirror.served == len(mirror.files[path]) - 9000


def test_retry_after_is_respected(mirror, update, pauses):
    mirror.add_cirrus("enwiki", "20260104", [pages(1, 3)])
    later = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
    mirror.refusals = [(429, {"Retry-After": "42"}), (503, {"Retry-After": later}), (429, {})]
    assert update().date == "20260104"
    assert pauses == [42, pytest.approx(600, abs=100), 5]

    mirror.refusals = [(429, {"Retry-After": "7200"})]
    with pytest.raises(DownloadError, match="a pause of 120 minutes"):
        update()
    assert len(mirror.requests) == 1


@pytest.mark.parametrize(
    ("published", "message"),
    [
        ({"sha1": "0" * 40}, "sha1 checksum"),
        ({"sha1": None, "md5": "0" * 32}, "md5 checksum"),
        ({"size": 7}, "not the published 7"),
    ],
)
def test_the_old_dump_stays_until_the_new_is_whole(mirror, update, tmp_path, published, message):
    mirror.add_xml("enwiki", "20260101", [pages(1, 3)])
    old = update()
    mirror.add_xml("enwiki", "20260120", [pages(1, 4)], **published)
    with pytest.raises(DownloadError, match=message):
        update()
    assert DumpCache(tmp_path / "enwiki", "enwiki").newest() == old

    paths = mirror.add_xml("enwiki", "20260120", [pages(1, 4)])
    assert holds(update(), mirror, paths)
    assert [folder.name for folder in (tmp_path / "enwiki").iterdir()] == ["20260120-xml"]


def test_an_error_page_is_not_kept_as_a_shard(mirror, update):
    (path,) = mirror.add_cirrus("enwiki", "20260104", [pages(1, 3)])
    mirror.files[path] = b"<html>Sign in</html>"
    with pytest.raises(DownloadError, match="not a bzip2 file"):
        update()


@pytest.mark.parametrize("layout", ["add_cirrus", "add_xml"])
def test_a_limit_fetches_a_head_that_a_later_run_completes(mirror, update, tmp_path, layout):
    paths = getattr(mirror, layout)("enwiki", "20260104", [pages(1, 2000), pages(2001, 2010)])
    size = len(mirror.files[paths[0]])
    head = update(limit=200)
    assert head.parts[0].stat().st_size < size / 4
    assert (len(head.parts), head.page_props, mirror.fetched(".gz")) == (1, [], [])
    assert update(limit=100) == head and mirror.fetched() == []
    for limit in (0, 201):
        assert DumpCache(tmp_path / "enwiki", "enwiki", limit).newest() is None

    assert len(update(limit=2005).parts) == 2
    assert holds(update(), mirror, paths)
    assert mirror.served < 1.05 * size


def test_a_head_is_cut_short_where_range_is_ignored(mirror, update):
    (path,) = mirror.add_cirrus("enwiki", "20260104", [pages(1, 2000)])
    mirror.ignores_range = True
    head = update(limit=200).parts[0].read_bytes()
    assert mirror.files[path].startswith(head) and len(head) < len(mirror.files[path]) / 2


@pytest.mark.parametrize(("wiki", "hint"), [("en", "mean 'enwiki'"), ("wiky", "such as enwiki")])
def test_unknown_wikis(mirror, update, wiki, hint):
    mirror.add_cirrus("enwiki", "20260104", [pages(1, 3)])
    with pytest.raises(DownloadError, match=f"no complete dump of '{wiki}'.*{hint}"):
        update(wiki)


@pytest.mark.parametrize("name", ["../../out.bz2", "/out.bz2", "..", "a\\b.bz2"])
def test_names_from_the_site_stay_in_the_folder(mirror, update, tmp_path, name):
    status = {"jobs": {"articlesdump": {"status": "done", "files": {name: {}}}}}
    mirror.files["enwiki/20260101/dumpstatus.json"] = json.dumps(status).encode()
    with pytest.raises(DownloadError, match="not a plain file name"):
        update()
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("password", ["s3cret", "s3cret/x", "s3cret#x", "1/s3cret", "1?s3cret"])
def test_credentials_are_sent_but_never_shown(mirror, update, password):
    mirror.refusals = [(401, {})]
    with pytest.raises(InputError) as refusal:
        update(url=mirror.url.replace("//", f"//127.0.0.1:{password}@"))
    assert "s3cret" not in f"{refusal.value} {refusal.value!r}"
    sent = [base64.b64decode(r.headers["Authorization"].split()[1]) for r in mirror.requests]
    assert sent == [b"127.0.0.1:s3cret"] * (password == "s3cret")


LONG = "Я" * 100
PICTURES = [
    ("Bird.JPG", "330px-{}", "wikipedia/commons"),
    ("100% a+b & c? (d's).png", "330px-{}", "wikipedia/commons"),
    ("Map.svg", "330px-{}.png", "wikipedia/commons"),
    ("Scan.tif", "lossy-page1-330px-{}.jpg", "wikipedia/commons"),
    (f"{LONG}.JPG", "330px-thumbnail.jpg", "wikipedia/commons"),
    ("Cover.jpg", "330px-{}", "wikipedia/zh-yue"),
    ("Small cover.jpg", None, "wikipedia/zh-yue"),
]


def test_thumbnails_and_misses_are_fetched_once_at_the_rate(mirror, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(thumbnails, "sleep", waits.append)
    monkeypatch.setattr(thumbnails, "monotonic", lambda: sum(waits))
    for name, thumbnail, store in PICTURES:
        mirror.add_picture(name, name.encode(), thumbnail, store)
    names = [name for name, _, _ in PICTURES]
    unfit = ["Gone.jpg", "../Up.jpg", f"{LONG * 2}.jpg", "Song.ogg", "Nul\0.jpg"]
    for new in (len(names), 0):
        with closing(Server(mirror.url)) as site:
            cache = Thumbnails(site, tmp_path / "thumbnails", per_second=4)
            assert [cache.get("zh_yuewiki", name).decode() for name in names] == names
            assert not any(cache.get("zh_yuewiki", name) for name in unfit)
        assert (cache.new, len(mirror.requests)) == (new, 15)
    assert waits == [0] + [0.25] * 14
    assert {file.name for file in (tmp_path / "thumbnails").iterdir()} == set(names)


def test_an_outage_is_not_remembered_as_a_miss(mirror, tmp_path):
    mirror.add_picture("Bird.jpg", b"bird")
    mirror.refusals = [(503, {})] * 5
    with closing(Server(mirror.url)) as site:
        with pytest.raises(DownloadError, match="503"):
            Thumbnails(site, tmp_path / "thumbnails", 1000).get("enwiki", "Bird.jpg")
        assert Thumbnails(site, tmp_path / "thumbnails", 1000).get("enwiki", "Bird.jpg") == b"bird"


def test_a_wikis_own_upload_hides_that_of_commons_even_while_it_fails(mirror, tmp_path):
    mirror.add_picture("Bird.jpg", b"common")
    mirror.add_picture("Bird.jpg", b"own", store="wikipedia/en")
    mirror.refusals = [(500, {})] * 5
    with closing(Server(mirror.url)) as site:
        for expected in (None, b"own"):
            cache = Thumbnails(site, tmp_path / "thumbnails", 1000)
            assert cache.get("enwiki", "Bird.jpg") == cache.get("enwiki", "Bird.jpg") == expected
