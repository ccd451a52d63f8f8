"""The example's entities as MediaWiki XML dumps."""

from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

from wikityper.app.example.source import Entity

NAMESPACES = {
    "en": {0: "", 6: "File", 10: "Template", 14: "Category"},
    "de": {0: "", 6: "Datei", 10: "Vorlage", 14: "Kategorie"},
    "ja": {0: "", 6: "ファイル", 10: "Template", 14: "Category"},
}
THUMBNAIL = {"en": "thumb", "de": "mini", "ja": "サムネイル"}
REDIRECT = {"en": "#REDIRECT", "de": "#WEITERLEITUNG", "ja": "#転送"}
INFOBOX_FIELDS = {
    "P17": {"en": "country", "de": "Staat", "ja": "国"},
    "P19": {"en": "birth_place", "de": "Geburtsort", "ja": "生誕地"},
    "P27": {"en": "citizenship", "de": "Staatsangehörigkeit", "ja": "国籍"},
    "P30": {"en": "continent", "de": "Kontinent", "ja": "大陸"},
    "P36": {"en": "capital", "de": "Hauptstadt", "ja": "首都"},
    "P57": {"en": "director", "de": "Regie", "ja": "監督"},
    "P159": {"en": "headquarters", "de": "Sitz", "ja": "本社所在地"},
    "P495": {"en": "origin", "de": "Herkunft", "ja": "発祥"},
    "P610": {"en": "highest_point", "de": "Höchster Punkt", "ja": "最高地点"},
    "P9714": {"en": "range", "de": "Verbreitung", "ja": "分布"},
}


def dump(language: str, entities: dict[str, Entity]) -> str:
    """One wiki in export format 0.11."""
    namespaces = "\n".join(
        f'      <namespace key="{key}" case="first-letter">{name}</namespace>'
        for key, name in NAMESPACES[language].items()
    )
    return f"""\
<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="{language}">
  <siteinfo>
    <sitename>Example wiki</sitename>
    <dbname>{language}wiki</dbname>
    <case>first-letter</case>
    <namespaces>
{namespaces}
    </namespaces>
  </siteinfo>
{"".join(_pages(language, entities))}</mediawiki>
"""


def _pages(language: str, entities: dict[str, Entity]) -> Iterator[str]:
    for entity in entities.values():
        if title := entity.title(language):
            page_id = entity.page_id(language)
            yield _page(page_id, title, "\n".join(_wikitext(entity, language, entities)))
            if alias := entity.entry.redirects.get(language):
                yield _page(page_id + 1, alias, f"{REDIRECT[language]} [[{title}]]", target=title)


def _page(page_id: int, title: str, wikitext: str, target: str | None = None) -> str:
    redirect = f"\n    <redirect title={quoteattr(target)} />" if target else ""
    return f"""\
  <page>
    <title>{escape(title)}</title>
    <ns>0</ns>
    <id>{page_id}</id>{redirect}
    <revision>
      <id>{page_id + 50_000}</id>
      <timestamp>2026-01-01T00:00:00Z</timestamp>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="{len(wikitext.encode())}" xml:space="preserve">{escape(wikitext)}</text>
    </revision>
  </page>
"""


def _wikitext(entity: Entity, language: str, entities: dict[str, Entity]) -> Iterator[str]:
    namespace = NAMESPACES[language]
    rows = list(_infobox_rows(entity, language, entities))
    # As on a real wiki, not every article has an infobox.
    if rows and entity.number % 4:
        yield from ("{{" + entity.kind.infobox[language], *rows, "}}")
    if entity.picture:
        caption = entity.title(language)
        yield f"[[{namespace[6]}:{entity.picture}|{THUMBNAIL[language]}|{caption}]]"
    yield f"{entity.text(language)}\n"
    yield f"[[{namespace[14]}:{entity.kind.category[language]}]]"


def _infobox_rows(entity: Entity, language: str, entities: dict[str, Entity]) -> Iterator[str]:
    for relation, names in entity.entry.facts.items():
        if relation in INFOBOX_FIELDS:
            titles = filter(None, (entities[name].title(language) for name in names))
            links = ", ".join(f"[[{title}]]" for title in titles)
            yield f"| {INFOBOX_FIELDS[relation][language]} = {links}"
