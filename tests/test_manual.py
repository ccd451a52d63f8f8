"""The README and the pages under docs/ say only what the product does."""

import re
import shlex

import pyarrow.parquet as pq
import pytest

from tests.docs import ROOT, blocks
from tests.wikis import kind_of, page, write_dump
from wikityper.app.cli import build_parser
from wikityper.extractors.registry import ASPECTS
from wikityper.pipeline.settings.config import Config, General, group_type

PAGES = ["README.md", *sorted(str(file.relative_to(ROOT)) for file in ROOT.glob("docs/**/*.md"))]
INFOBOXES = {"bird": "person", "tree": "film", "river": "river"}
NEVER_END = ("serve", "schedule")  # their own tests start them


def commands(name):
    lines = "".join(blocks(name, "sh")).replace("\\\n", " ").splitlines()
    for line in (line for line in lines if line.startswith("wikityper ")):
        yield shlex.split(re.split(r" [|>] ", line)[0], comments=True)[1:]


@pytest.mark.parametrize("name", PAGES)
def test_every_command_parses_and_names_real_settings(name):
    for words in commands(name):
        for key, _ in getattr(build_parser().parse_args(words), "set", ()):
            section, _, setting = key.rpartition(".")
            assert setting in group_type(section or None).model_fields, key


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / name).read_text()):
        file = (ROOT / name).parent / target if target else ROOT / name
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_setting_is_in_the_manual():
    text = "".join((ROOT / name).read_text() for name in PAGES)
    groups = {*Config.model_fields} - {*General.model_fields, "extractors"}
    text = re.sub(r"`--([\w-]+)", lambda option: f"`{option[1].replace('-', '_')}`", text)
    names = [(g, n) for g in (None, *groups, *ASPECTS) for n in group_type(g).model_fields]
    assert [(g, n) for g, n in names if not re.search(rf"`({g}\.)?{n}[`=]", text)] == []


@pytest.mark.parametrize("name", ["README.md", "docs/guide.md"])
def test_the_commands_run_in_order(
    name, wikityper, mirror, tiny_encoder, tiny_base, tmp_path, monkeypatch, capfd
):
    def article(n):
        templates = [f"Template:Infobox {INFOBOXES[kind_of(n)]}"] if n % 4 else []
        return page(n, template=templates, wikibase_item=f"Q{n}")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wikityper.extractors.basemodel.extractor.SHIPPED", tiny_base)
    for file, content in zip(("taxonomy", "labels"), blocks("docs/guide.md", "csv"), strict=True):
        (tmp_path / f"{file}.csv").write_text(content)
    documents = [page(1, title="Oak"), page(2, title="Rhine"), page(4, title="Elm")]
    rows = "".join(f"{each['title']},{each['text']}\n" for each in documents)
    (tmp_path / "documents.csv").write_text(f"title,text\n{rows}")
    write_dump(tmp_path, documents).rename("articles.xml.bz2")  # known by its content
    mirror.add_cirrus("simplewiki", "20260104", [map(article, range(1, 2101))])
    local = ["--set", f"text.model={tiny_encoder}", *mirror.options]
    for words in (words for words in commands(name) if words[0] not in NEVER_END):
        wikityper(*words, *(local if words[0] == "run" else ()))
    assert len((tmp_path / "types.csv").read_text().splitlines()) == 1 + 2100
    (mine,) = tmp_path.glob("mine/predictions/*.parquet")
    typed = {row["title"]: row["types"][0]["id"] for row in pq.read_table(mine).to_pylist()}
    assert (typed["Oak"], typed["Rhine"], len(typed)) == ("Biology", "Geography", 3)
    for example in blocks(name, "python"):
        exec(example, {})
        assert "Type(id=" in capfd.readouterr().out
