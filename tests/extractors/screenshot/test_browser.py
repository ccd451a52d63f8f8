import io
import os
import select
import signal
import socket
import sys
from base64 import b64encode
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.tiny import CPU, NO_MEDIA
from wikityper.common.errors import InputError
from wikityper.corpus.article import Article
from wikityper.extractors.screenshot import Screenshot, ScreenshotSettings, browser, find_chromium
from wikityper.extractors.screenshot.page import page_of

pytestmark = pytest.mark.skipif(not find_chromium(), reason="Chromium is not installed")
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)
RED_PAGE, BLUE_PAGE = "<body bgcolor=red>", "<body bgcolor=blue>"


def camera(**settings):
    return closing(Screenshot(ScreenshotSettings(browsers=1, **settings), CPU))


@pytest.fixture(scope="module")
def render():
    with camera() as screenshot:
        yield screenshot.render


def colours(images):
    return [image and image.getpixel((20, 20)) for image in images]


def has_red(image):
    return bool((np.asarray(image) == RED).all(2).any())


def running():
    """The parent and command of each live process."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                found[int(folder.name)] = int(parent), (folder / "cmdline").read_bytes()
    return found


def descendants():
    processes, family = running(), [os.getpid()]
    for member in family:
        family += [pid for pid, (parent, _) in processes.items() if parent == member]
    return {pid: processes[pid][1] for pid in family[1:]}


def test_a_picture_does_not_depend_on_its_neighbours(render):
    text_page = "<h1>Nile</h1>" + "<p>A river, 川, نهر. " * 80
    [page] = render([text_page])
    spill = "<style>*{color:red}</style><div style='position:fixed;inset:-900px;background:red'>"
    images = render([spill, '"></iframe><plaintext>', text_page] * 4)
    assert page.size == (300, 600)
    assert len(page.getcolors(10_000)) > 10
    assert all(image == page for image in images[2::3])


def test_a_page_leaves_nothing_behind_in_its_frame():
    page = (
        "<style title=mine>h1{color:blue}</style><h1>Nile</h1><a href=a>A link</a>"
        "<table><td style='font-size:2rem'>A cell</table>" + "<p>A river. " * 200
    )
    earlier = [
        "<meta http-equiv=Content-Security-Policy content=\"style-src 'none'\">",
        "<meta name=color-scheme content=dark>",
        "<style title=other>h1{color:red}</style>",
        "<body link=red text=red marginwidth=99>",
        "<html dir=rtl lang=ja style='font-size:50px;zoom:2;color-scheme:dark'><plaintext>",
        "<html style='scroll-snap-type:y mandatory'><p style='margin:900px 0 5000px;"
        "scroll-snap-align:start;scroll-initial-target:nearest'>a",
        "<frameset cols=*,*><frame><frame>",
        "<dialog open>a</dialog><textarea autofocus><!--",
    ]
    with camera() as screenshot:
        [first] = screenshot.render([page])
        screenshot.render(earlier)
        assert [image == first for image in screenshot.render([page] * 8)] == [True] * 8


def test_each_page_has_its_own_style_sheets(render):
    def styled(colour):
        css = b64encode(f"body{{background:{colour}}}".encode()).decode()
        return f'<link rel="stylesheet" href="data:text/css;charset=utf-8;base64,{css}">a'

    pages = [styled("red"), styled("blue"), "a"]
    assert colours(render(pages * 6)) == [RED, BLUE, WHITE] * 6


def test_the_infobox_changes_sides_with_the_script(render):
    wikitext = "{{Box|a=1|b=2|c=3}}"
    articles = [Article(text=text, wikitext=wikitext) for text in ("A river", "نهر في مصر")]
    images = render([page_of(article, NO_MEDIA) for article in articles])
    boxes = [np.nonzero((np.asarray(image) == (248, 249, 250)).all(2))[1] for image in images]
    assert boxes[0].min() > 150 > boxes[1].max()


def test_animations_stand_still(render):
    frames = [Image.new("RGB", (9, 9), (shade, 0, 255)) for shade in range(100)]
    frames[0].save(gif := io.BytesIO(), "GIF", append_images=frames[1:], duration=20, save_all=True)
    picture = f'<img width=500 src="data:image/gif;base64,{b64encode(gif.getvalue()).decode()}">'
    fading = "<style>@keyframes k{0%,to{background:red}}body{animation:k 9s}</style><body>a"
    pages = [page_of(Article(html=markup), NO_MEDIA) for markup in (picture, fading)]
    assert colours(render(pages * 4)) == [BLUE, WHITE] * 4


def test_scripts_do_not_run(render):
    paint = "document.body.style.background='red'"
    pages = [f"<body><script>{paint}</script>", f'<body onload="{paint}">']
    assert colours(render(pages)) == [WHITE, WHITE]


def requests_for(address):
    """Pages that ask for `address` in each way there is without a script."""
    relations = ("stylesheet", "prefetch", "preconnect", "dns-prefetch", "prerender", "icon")
    markups = [
        "".join(f'<link rel={relation} href="{address}">' for relation in relations),
        f'<link rel=preload as=image href="{address}">',
        f'<meta http-equiv=refresh content="0;url={address}">',
        f'<img src="{address}"><img srcset="{address} 1x"><input type=image src="{address}">',
        f'<iframe src="{address}"></iframe>',
        f'<object data="{address}"></object><embed src="{address}">',
        f"<iframe srcdoc='<img src=\"{address}\">'></iframe>",
        f'<style>@import "{address}";body{{background:url("{address}")}}</style>',
        f'<style>@font-face{{font-family:f;src:url("{address}")}}p{{font-family:f}}</style><p>a',
        f'<svg><image href="{address}" width=99 height=99 /><use href="{address}#a"/></svg>',
        f'<video src="{address}" poster="{address}" autoplay></video>',
        f'<base href="{address}"><img src="?a"><script src="{address}"></script>',
    ]
    permissive = '<meta http-equiv="Content-Security-Policy" content="default-src *">'
    return [permissive + markup for markup in markups]


def test_pages_cannot_reach_the_network(render):
    with socket.create_server(("127.0.0.1", 0)) as server:
        images = render(requests_for(f"http://127.0.0.1:{server.getsockname()[1]}/"))
        waiting, _, _ = select.select([server], [], [], 0.5)
    assert not waiting
    assert all(images)


def test_pages_cannot_read_local_files(render, tmp_path):
    Image.new("RGB", (200, 200), RED).save(file := tmp_path / "red.png")
    pages = requests_for(file.as_uri())
    pages += [page_of(Article(html=f'<img src="{file}"><img src="{file.as_uri()}">'), NO_MEDIA)]
    embedded = f'<img src="data:image/png;base64,{b64encode(file.read_bytes()).decode()}">'
    assert list(map(has_red, render([*pages, embedded]))) == [False] * len(pages) + [True]


@needs_proc
def test_a_crash_loses_no_page_and_closing_leaves_no_process(monkeypatch):
    monkeypatch.setattr(browser, "SHEETS_PER_LAUNCH", 2)
    others = set(descendants())
    with camera() as screenshot:
        screenshot.render([RED_PAGE])
        first = {pid: command for pid, command in descendants().items() if pid not in others}
        renderers = [pid for pid, command in first.items() if b"--type=renderer" in command]
        assert renderers
        for pid in renderers:
            os.kill(pid, signal.SIGKILL)
        assert colours(screenshot.render([RED_PAGE, BLUE_PAGE])) == [RED, BLUE]
        second = set(descendants()) - others
        assert colours(screenshot.render([BLUE_PAGE])) == [BLUE]
        recycled = set(descendants()) - others
    assert recycled and recycled.isdisjoint(second)
    assert not {*first, *second, *recycled} & set(running())


def test_a_browser_that_cannot_start_is_an_error(tmp_path):
    (program := tmp_path / "chromium").write_text("#!/bin/sh\nexit 1\n")
    program.chmod(0o755)
    with camera(chromium=str(program)) as broken, pytest.raises(InputError, match="does not start"):
        broken.render([RED_PAGE])


def test_the_sandbox_is_tried_first_and_its_loss_is_told(tmp_path, monkeypatch, capsys):
    (program := tmp_path / "chromium").write_text(
        f'#!/bin/sh\ncase "$*" in *--no-sandbox*) exec "{find_chromium()}" "$@";; esac\n'
        "echo 'No usable sandbox!' >&2; exit 1\n"
    )
    program.chmod(0o755)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with camera(chromium=str(program)) as screenshot:
        assert colours(screenshot.render([RED_PAGE])) == [RED]
    assert "cannot run Chromium's sandbox" in capsys.readouterr().err


def test_a_missing_browser_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    with pytest.raises(InputError, match="playwright install chromium"):
        Screenshot(ScreenshotSettings(), CPU).identity()
    with pytest.raises(InputError, match="'chromium-9' is not a program"):
        Screenshot(ScreenshotSettings(chromium="chromium-9"), CPU).identity()
