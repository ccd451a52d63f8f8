from hypothesis import given
from hypothesis import strategies as st

from tests.tiny import CPU, encode
from wikityper.corpus.article import Article
from wikityper.extractors.lexical import Lexical, LexicalSettings
from wikityper.extractors.lexical.terms import words

LEXICAL = Lexical(LexicalSettings(), CPU)


def terms(*articles):
    return [row[row != 0].tolist() for row in encode(LEXICAL, articles).values]


def test_words_in_any_script():
    assert (
        words(["The Nile, 1999"]).hashes.tolist()
        == words(["the", "NILE", ",", "2020"]).hashes.tolist()
    )
    assert words(["हिन्दी भाषा", "", "東京都", "ab ba"]).texts.tolist() == [0, 0, 2, 2, 2, 3, 3]
    assert len(set(words(["ab ba a b aa"]).hashes.tolist())) == 5


@given(st.lists(st.builds(Article, title=st.text(), text=st.text(), links=st.lists(st.text()))))
def test_terms_do_not_depend_on_the_batch(articles):
    together = terms(*articles)
    assert together == [terms(article)[0] for article in articles]
    assert all(term > 0 for row in together for term in row)


def test_each_field_has_terms_of_its_own():
    fields = [
        {"title": "Oak"},
        {"text": "Oak"},
        *({f: ["Oak"]} for f in ("links", "categories", "templates")),
    ]
    rows = terms(*(Article(**field) for field in fields))
    assert all(rows)
    assert len({term for row in rows for term in row}) == sum(map(len, rows))
    assert not encode(LEXICAL, [Article()]).present[0]


def test_terms_stay_as_stored_features_have_them():
    assert terms(Article(links=["Oak"], text="a")) == [[1581607600, 1631888516, 1631888524]]
