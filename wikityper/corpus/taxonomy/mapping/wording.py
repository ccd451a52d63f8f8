"""Type names made readable, and words reduced to the form in which they are compared."""

import re
import unicodedata

from wikityper.corpus.taxonomy import Taxonomy

MAX_NAME = 200  # characters

_CAMEL = re.compile(r"(?<=[a-zà-ÿ])(?=[A-ZÀ-Þ])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NAMESPACE = re.compile(r"^(?:https?://\S*[/#]|[a-z]+:(?=\S))")
_STEP = re.compile(r"(?<=[^\W\d]{2})\.(?=[^\W\d]{2})|\s*>\s*|::")
_IRREGULAR = {
    "people": "person",
    "men": "man",
    "women": "woman",
    "fungi": "fungus",
    "bacteria": "bacterium",
    "genera": "genus",
    "taxa": "taxon",
    "phenomena": "phenomenon",
    "news": "news",
    "politics": "politics",
    "physics": "physics",
}


def readable_names(taxonomy: Taxonomy) -> list[list[str]]:
    """For each type, the steps of its name: "Art.StillLife" has "art" and "still life"."""
    paths = []
    for node, parent in zip(taxonomy.nodes, taxonomy.parents, strict=True):
        name = _NAMESPACE.sub("", node.name[:MAX_NAME])
        above = "" if parent is None else taxonomy.nodes[parent].name
        # Elsewhere a slash means "or", and a hyphen joins words.
        if name.startswith("/"):
            name = name.replace("/", ">")
        elif above and name.startswith((f"{above}/", f"{above}-", f"{above}:")):
            name = f"{above}>{name[len(above) + 1 :]}"
        steps = (_CAMEL.sub(" ", step).replace("_", " ").lower() for step in _STEP.split(name))
        paths.append([" ".join(step.split()) for step in steps if step.strip()] or [name])
    return paths


def words_of(text: str) -> list[str]:
    # Not \w, which would cut Hindi and Thai words at their vowel signs.
    text = re.sub(r"['’]s\b", "", unicodedata.normalize("NFKC", text).lower())
    return "".join(" " if unicodedata.category(c)[0] in "PS" else c for c in text).split()


def key(text: str) -> str:
    """A phrase's lookup key: its stemmed words joined, so "Sports teams" equals "sport team"."""
    return "".join(map(_stem, words_of(text))).replace("isation", "ization")


def _stem(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if len(word) <= 3:
        return word
    # "houses" loses "es" as "buses" does, so "house" must lose its "e".
    word = re.sub(r"(?<=ss|ch|sh|us)es?$|(?<=[xo])es?$|(?<![sui])s$", "", word)
    return re.sub(r"ie$", "y", word)  # "cities" and "city" meet, as do "movies" and "movie"
