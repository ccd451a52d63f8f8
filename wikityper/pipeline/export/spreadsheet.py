"""CSV that is safe to open in a spreadsheet, and that can be read back as labels.

A cell that could be taken for a formula or a date gets a leading underscore. Unlike the usual
apostrophe it survives saving, and titles and type ids mean the same with it, here and in MediaWiki.
"""

import csv
import re
from codecs import BOM_UTF8, getwriter
from functools import cache
from typing import IO

from wikityper.pipeline.export.predictions import Predictions

HEADER = ("wiki", "page_id", "title", "qid", "type_id", "type_name", "score", "source")
MAX_DIGITS = 11  # Excel shows, and then saves, a longer number as 1.23457E+11

_SIGN = r"[=+\-@＝＋－＠]"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_FIGURES = r"[\W\d年月日時分秒년월일]"
_NOT_TEXT = re.compile(
    rf"{_SIGN}|[\s\x00-\x1f\"'#_]|(?:true|false)\Z"
    rf"|(?=\D*\d){_FIGURES}*+(?:(?:{_MONTH}|[ap]m?|(?<=[\d.])[et]){_FIGURES}*+)?\Z",
    re.IGNORECASE,
)
_WHOLE_NUMBER = re.compile(rf"0|[1-9][0-9]{{0,{MAX_DIGITS - 1}}}")
# Where the list separator is a semicolon, a spreadsheet starts new cells inside ours.
_INNER_FORMULA = re.compile(rf'([;\t\r\n])(?=[ "]*+{_SIGN})')


def write_csv(predictions: Predictions, file: IO[bytes]) -> None:
    """A row for each type of each page, and one for a page that has none."""
    file.write(BOM_UTF8)
    rows = csv.writer(getwriter("utf-8")(file))
    rows.writerow(HEADER)
    repeated = cache(as_text)
    for wiki in predictions.files:
        for page in predictions.pages(wiki):
            # A page id is read as a number, which a tab leaves alone and an underscore would not.
            page_id = page.page_id if page.page_id < 10**MAX_DIGITS else f"{page.page_id}\t"
            start = repeated(wiki), page_id, as_text(page.title), as_text(page.qid or "")
            types = [(repeated(id_), repeated(name), f"{p:.4f}") for id_, name, p in page.types]
            rows.writerows((*start, *type_, page.source) for type_ in types or [("", "", "")])


def as_text(cell: str) -> str:
    """The cell, escaped if it could be taken for a formula, a number, a date or a truth value."""
    guard = "_" if _NOT_TEXT.match(cell) and not _WHOLE_NUMBER.fullmatch(cell) else ""
    return guard + _INNER_FORMULA.sub(r"\1_", cell)
