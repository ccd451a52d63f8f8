"""Telling the titles of articles from those of files, categories and other wikis."""

import re
from collections.abc import Mapping

from wikityper.corpus.article import normalise_title

MAIN, PROJECT, FILE, TEMPLATE, CATEGORY = 0, 4, 6, 10, 14
OTHER_WIKI, OTHER_LANGUAGE = -100, -101  # not MediaWiki's numbers: it has none for these

# The English names work on every wiki. The others serve dumps that do not list their namespaces.
_USUAL = {
    FILE: "file,image",
    TEMPLATE: "template,vorlage,modèle,plantilla,predefinição,шаблон,قالب,模板",
    CATEGORY: "category,kategorie,catégorie,categoría,categoria,categorie,kategoria,kategori,"
    "категория,تصنيف,カテゴリ,分类,分類",
    PROJECT: "project,project talk,wikipedia,wikipedia talk,wp,special,media,talk,user,user talk,"
    "file talk,mediawiki,template talk,help,help talk,category talk,portal,draft,module",
    OTHER_WIKI: "w,wikt,wiktionary,s,wikisource,q,wikiquote,b,wikibooks,n,wikinews,v,wikiversity,"
    "voy,wikivoyage,c,commons,d,wikidata,m,meta,mw,species,wikispecies,wmf,doi,hdl,"
    "incubator,phab,bugzilla,http,https",
}
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*|simple")
_WORDS = re.compile(r"[^\d\s.]+(?: [^\d\s.]+){0,3}")
_MEDIA = re.compile(r"\.(?i:jpe?g|png|svg|gif|tiff?|webp|og[gav]|webm|mp3|wav|flac|midi?|pdf)\s*$")


class Site:
    """How one wiki names its pages."""

    def __init__(self, namespaces: Mapping[str, int] | None = None, capitalised: bool = True):
        self.capitalised = capitalised
        self._complete = bool(namespaces)
        self._numbers = {name: key for key, names in _USUAL.items() for name in names.split(",")}
        self._numbers |= {name.lower(): key for name, key in (namespaces or {}).items()}

    def locate(self, title: str) -> tuple[int, str]:
        """The namespace that a title or link target lies in, and its normalised name there."""
        if ":" in title:
            prefix, _, name = title.partition(":")
            namespace = self._namespace(prefix.replace("_", " ").strip(), name)
            if namespace != MAIN:
                return namespace, normalise_title(name, self.capitalised)
        return MAIN, normalise_title(title, self.capitalised)

    def _namespace(self, prefix: str, name: str) -> int:
        if known := self._numbers.get(prefix.lower()):
            return known
        if _LANGUAGE_CODE.fullmatch(prefix) and self.capitalised:
            return OTHER_LANGUAGE
        if _MEDIA.search(name):  # an alias such as "Bild", which no dump lists
            return FILE
        # Titles mostly have a space after a colon ("Alien: Covenant"); namespaces have none.
        if not self._complete and name[:1] not in " _" and _WORDS.fullmatch(prefix):
            return PROJECT
        return MAIN
