import pytest
from hypothesis import given
from hypothesis import strategies as st

from wikityper.corpus.wikitext import infobox, parse, picture_names, plain_text
from wikityper.corpus.wikitext.names import CATEGORY, FILE, Site

PAGE = """{{Short description|Lighthouse}}
:''For the film, see [[Skerry Light (film)]].''
{{Infobox lighthouse
| name = Skerry Light
| image = skerry_light.jpg <!-- | image = Old.png -->
| first_lit = {{start date|1844|2|1}}<ref>[[Lloyd's List]]</ref>
| location = [[Tiree]], [[Scotland|Alba]]
| keeper =
}}
'''Skerry Light''' ({{IPAc-en|s|k}}; {{lang|gd|An Sgeir}}) is a [[lighthouse]]
that is {{convert|48|m|ft}} tall.<ref name="a" />

[[File:Tower.png|thumb|200px|The [[granite]] tower]]It guides [[ship]]s.
== History ==
{| class="wikitable"
| cell
|}
* Built in 1844
<gallery>
Lamp room.jpeg|The lamp
</gallery>
{{DEFAULTSORT:Skerry}}
[[Category:Lighthouses in Scotland|Skerry]]
[[de:Skerry]]"""


def test_a_page_gives_every_field():
    article = parse(PAGE)
    assert article.text.split("\n") == [
        "Skerry Light (An Sgeir) is a lighthouse that is 48 m tall.",
        "It guides ships.",
        "History",
        "Built in 1844",
    ]
    assert list(zip(article.links, article.anchors, strict=True)) == [
        ("Skerry Light (film)", "Skerry Light (film)"),
        ("Tiree", "Tiree"),
        ("Scotland", "Alba"),
        ("Lighthouse", "lighthouse"),
        ("Granite", "granite"),
        ("Ship", "ships"),
    ]
    assert article.categories == ["Lighthouses in Scotland"]
    assert set(article.templates) == {
        *("Short description", "Infobox lighthouse", "Start date", "IPAc-en", "Lang", "Convert")
    }
    assert article.pictures == ["Skerry light.jpg", "Tower.png", "Lamp room.jpeg"]
    assert picture_names(PAGE) == article.pictures


def test_infobox_rows_are_clean_and_filled():
    assert infobox(PAGE) == [
        ("name", "Skerry Light"),
        ("first lit", "1844-02-01"),
        ("location", "Tiree, Alba"),
    ]
    assert infobox("{{Use dmy dates|date=May 2020}} Text.") == []


@pytest.mark.parametrize(
    ("fragment", "text"),
    [
        ("{{nihongo|Tokyo|東京|Tōkyō}} is big", "Tokyo (東京, Tōkyō) is big"),
        ("{{仮リンク|港|en|Port}}（{{IPA2|x}}、みなと）", "港（みなと）"),
        ("{{nowrap|1=a {{small|[[b|c=d]]}}}}", "a c=d"),
        ("{{convert|3|to|5|km|abbr=on}}", "3 to 5 km"),
        ("Ann ({{IPA-fr|an}}; {{audio|a}}) sang", "Ann sang"),
        ("<nowiki>[[a]] {{b}}</nowiki>", "[[a]] {{b}}"),
        ("x &lt; y&nbsp;&amp; a&section=1", "x < y & a&section=1"),
        ("H<sub>2</sub>O<br/>ice <math>x^{{2}}</math>", "H2O ice"),
        ("See [https://example.org the site][https://example.org].", "See the site."),
        ("__NOTOC__.NET is a platform", ".NET is a platform"),
        ("{|\n|a\n{|\n|b\n|}\n|c\n|}\nAfter", "After"),
        ("{|\n|a\n{{end}}\n== Next ==\nAfter", "Next\nAfter"),
        ("<table><tr><td>a</td></tr></table>After", "After"),
        ("[[File:a.jpg|thumb|By [https://example.org me]]]After", "After"),
        ("Open <ref>and {{never [[closed", "Open and never closed"),
    ],
)
def test_plain_text(fragment, text):
    assert plain_text(fragment) == text


def test_only_links_to_articles_count():
    article = parse(
        "[[wikt:cat|a]] [[:fr:Chat|b]] [[Help:Cats|c]] [[#Diet|d]] [[:Category:Cats|e]] "
        "[[Alien: Covenant|f]] [[big_cat#Lion|''g'']] [[Caf%C3%A9|{{lang|fr|h}}]]"
    )
    assert article.text == "a b c d e f g h"
    assert article.links == ["Alien: Covenant", "Big cat", "Café"]
    assert article.anchors == ["f", "g", "h"]
    assert article.categories == []


def test_a_wiki_s_own_namespaces_and_case_apply():
    site = Site({"Αρχείο": FILE, "Κατηγορία": CATEGORY}, capitalised=False)
    article = parse(
        "[[αρχείο:A.jpg|μικρογραφία|x]][[Εικόνα:B.png|δεξιά]][[iPod]] [[Re:Zero]]"
        "[[Κατηγορία:Νησιά]]",
        site,
    )
    assert article.text == "iPod Re:Zero"
    assert article.links == ["iPod", "Re:Zero"]
    assert article.categories == ["Νησιά"]
    assert article.pictures == ["A.jpg", "B.png"]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("[[", ""), ("{{", ""), ("<ref>", ""), ("<b ", ""), ("[[a|", "]]"), ("{{small|", "}}")],
)
def test_deep_or_unclosed_markup_leaves_the_text_before_it(opening, closing):
    page = "A river.\n\n" + opening * 50_000 + closing * 50_000
    assert parse(page).text.startswith("A river.")


def test_templates_may_nest_as_deep_as_mediawiki_allows():
    assert parse("A " + "{{clade|1=" * 100 + "[[Otter]]" + "}}" * 100 + "tree.").text == "A tree."


MARKUP = [*"[]{}|=:#<>'&;*\n (),", "[[", "]]", "{{", "}}", "<ref>", "</ref>", "<!--", "-->"]
MARKUP += ["{{convert|", "{{nihongo|", "File:", "a.jpg", "Category:", "{|", "|}", "word", "&#"]


@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=3), max_size=60).map("".join))
def test_any_markup_parses_to_consistent_fields(markup):
    article = parse("A river.\n\n" + markup)
    assert article.text.split("\n")[0] == "A river."
    assert len(article.links) == len(article.anchors)
    assert all(link and not set(link) & set("[]{}|#<>") for link in article.links)
    assert all(name and value for name, value in infobox(markup))
