import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from hypothesis import given
from hypothesis import strategies as st

import wikityper
from tests.tiny import CPU, encode
from tests.wikis import ENE_TYPES, text_of
from wikityper.common.errors import InputError
from wikityper.corpus.article import Article
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.extractors.basemodel.encoder import TokenEncoder
from wikityper.extractors.basemodel.excerpt import excerpt_of
from wikityper.extractors.basemodel.extractor import Base, BaseSettings
from wikityper.extractors.basemodel.weights import SHIPPED, WEIGHTS, Description

OPENING = "The Rhine is a river that flows through western Europe."


def answers(articles, **settings):
    base = Base(BaseSettings(**settings), CPU)
    base.load(None)
    values = encode(base, articles).values
    base.close()
    return np.exp(values.astype(float))


def names(probabilities):
    return [load_ene(8).nodes[position].name for position in probabilities.argmax(1)]


@pytest.mark.parametrize(
    "banner",
    [
        "",
        "This article needs additional citations for verification. Please help improve it. ",
        "This article is about the river. For other uses, see Rhine (disambiguation). ",
        "Der Titel dieses Artikels ist mehrdeutig. Weitere Bedeutungen sind anderswo zu finden. ",
        "この記事は検証可能な参考文献や出典が全く示されていないか、不十分です。",
    ],
)
def test_the_opening_is_found_behind_a_banner(banner):
    text = f"{banner}{OPENING.replace('Rhine', 'Rhine (Rhein [ʁaɪn])')} It is long."
    assert excerpt_of(Article(title="Rhine", text=text)).opening == OPENING


def test_an_opening_that_spells_its_title_otherwise_is_no_banner():
    text = "Chanopost is a commune in the east of France. Chaponost has an aqueduct."
    assert excerpt_of(Article(title="Chaponost", text=text)).opening.startswith("Chanopost")


def test_a_japanese_name_is_found_though_its_title_has_no_space():
    text = "山田 太郎は、日本の漫画家。東京都出身。代表作は多い。妻も漫画家。山田太郎とは別人。"
    assert excerpt_of(Article(title="山田太郎", text=text)).opening == "山田 太郎は、日本の漫画家。"


def test_a_cirrus_record_gives_the_excerpt_of_its_wikitext():
    wikitext = "{{Infobox river\n| name = Rhine\n}}\n'''Rhine'''<ref>{{cite web | url = x}}</ref>"
    plain = {"categories": ["Rivers of Europe"], "templates": ["Infobox river", "Cite web"]}
    cirrus = {
        "categories": ["Articles with short description", "Rivers of Europe", "CS1 errors"],
        "templates": ["Cite web", "Infobox", "Infobox river", "Infobox settlement/areadisp"],
    }
    first, second = (
        excerpt_of(Article(title="Rhine", text=OPENING, wikitext=wikitext, **fields))
        for fields in (plain, cirrus)
    )
    assert first == second
    assert (first.infobox, first.templates) == ("Infobox river", ["infobox river", "cite web"])


@given(st.text(), st.text(alphabet="ab .。\n()[]{}|=<"))
def test_any_text_gives_a_bounded_excerpt_that_starts_with_its_opening(title, text):
    excerpt = excerpt_of(Article(title=title, text=text * 50, wikitext=text))
    assert excerpt.text.startswith(excerpt.opening)
    assert len(excerpt.text) <= 500


@pytest.mark.parametrize("sure", [0.01, 1])
def test_an_answer_is_a_distribution_that_no_other_page_moves(tiny_base, sure):
    articles = [Article(title="Page 1", text=text_of(kind, 1)) for kind in ENE_TYPES] * 12
    articles[7] = Article(title="Empty", categories=["Birds"])
    found = answers(articles, model=tiny_base, sure=sure)
    assert names(found[:6]) == list(ENE_TYPES.values())
    np.testing.assert_allclose(found.sum(1), 1, atol=0.01)
    np.testing.assert_allclose(
        answers(articles[7:8], model=tiny_base, sure=sure)[0], found[7], atol=2e-3
    )


def test_the_encoder_is_left_alone_for_sure_pages_of_known_languages(tiny_base, monkeypatch):
    monkeypatch.setattr(TokenEncoder, "__init__", None)
    easy = {"title": "Page 1", "text": text_of("river", 1)}
    assert names(answers([Article(language="en", **easy)], model=tiny_base, sure=0.5)) == ["River"]
    with pytest.raises(TypeError):
        answers([Article(language="ltg", **easy)], model=tiny_base, sure=0.5)


def test_a_folder_that_is_no_base_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no base model: it has no base\.json"):
        answers([], model=str(tmp_path))


def test_the_shipped_model_is_small_and_knows_the_named_types():
    assert (SHIPPED / WEIGHTS).stat().st_size <= 30e6
    ene, taught = load_ene(8), set(Description.load(SHIPPED).types)
    leaves = set(range(len(ene))) - set(ene.parents)
    assert [ene.nodes[n].name for n in leaves - taught if ene.nodes[n].id[0] in "019"] == []


def test_the_shipped_terms_answer_easy_pages_with_no_download(monkeypatch):
    monkeypatch.setattr(TokenEncoder, "__init__", None)
    easy = [
        {"title": "Ada Brown", "text": "Ada Brown (born 1950) is an American politician."},
        {"title": "Mercury", "text": "Mercury may refer to:"},
        {"title": "Aach", "text": "Aach ist eine Gemeinde im Landkreis Konstanz in Deutschland."},
    ]
    with wikityper.load() as model:
        assert [each.types[0].name for each in model.type(easy)] == ["Person", "IGNORED", "City"]


def test_the_shipped_model_reads_many_languages():
    shipped = Description.load(SHIPPED)
    cached = try_to_load_from_cache(shipped.encoder, "model.safetensors", revision=shipped.revision)
    if not isinstance(cached, str):
        pytest.skip("the base model's encoder is not in the Hugging Face cache")
    pages = {
        "Compound": ("Alkane", "In organic chemistry, an alkane is a saturated hydrocarbon."),
        "Law": ("Costituzione italiana", "La Costituzione è la legge fondamentale dello Stato."),
        "City": ("Abetone", "Abetone è un comune italiano della provincia di Pistoia."),
        "River": ("Σπερχειός", "Ο Σπερχειός είναι ποταμός της Στερεάς Ελλάδας."),
        "Mountain": ("筑波山", "筑波山は、茨城県つくば市北端にある標高877mの山。"),
    }
    with wikityper.load() as model:
        results = model.type([{"title": title, "text": text} for title, text in pages.values()])
    assert [result.types[0].name for result in results] == list(pages)
