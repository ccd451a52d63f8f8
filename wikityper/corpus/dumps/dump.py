"""What every reader takes and gives."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from wikityper.common.errors import InputError


@dataclass(frozen=True)
class Dump:
    path: Path
    wiki: str  # safe as a file name
    language: str  # "" when unknown
    date: str  # YYYYMMDD, or "" when unknown
    capitalised: bool  # titles start with a capital, however a link writes them
    archive: bool  # a ZIM, which holds its own pictures and style sheets


class Redirect(NamedTuple):
    title: str
    target: str


class IncompleteDump(InputError):  # noqa: N818
    """The file is cut off. Every whole page before the cut has been read."""

    def __init__(
        self,
        cause: str = "the dump is incomplete: the file is cut off",
        file: Path | str | None = None,
        place: str | None = None,
    ):
        super().__init__(cause, file, place)


_PROJECTS = "wiki(?:books|news|quote|source|versity|voyage)?|wiktionary"
_WIKI_NAME = re.compile(rf"([a-z]{{2,3}}(?:_[a-z]+)*|simple)(?:{_PROJECTS})")
_DATE = re.compile(r"(?<![0-9p])20\d\d(?:0[1-9]|1[0-2])[0-3]\d(?!\d)")


def describe(
    path: Path, wiki: str = "", language: str = "", capitalised: bool | None = None
) -> Dump:
    """A dump from what its metadata states; the file's name gives the rest."""
    stated = wiki or re.split(r"[-.]|_(?:content|general)", path.name.lower())[0]
    wiki = re.sub(r"[^a-z0-9_-]+", "_", stated.lower())[:64].strip("_-") or "wiki"
    if named := _WIKI_NAME.fullmatch(wiki):  # surer than xml:lang, which can be wrong
        language = "en" if named[1] == "simple" else named[1].replace("_", "-")
    if capitalised is None:
        capitalised = not wiki.endswith("wiktionary")
    date = _DATE.search(path.name)
    return Dump(path, wiki, language, date[0] if date else "", capitalised, archive=False)


def wiki_at(host: str) -> str:
    """The name of the Wikimedia wiki at a host ("dewiki" for de.wikipedia.org), else ""."""
    address = re.fullmatch(rf"([a-z-]+)\.(wikipedia|{_PROJECTS})\.org", host)
    return address[1].replace("-", "_") + address[2].removesuffix("pedia") if address else ""
