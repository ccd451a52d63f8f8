"""Converts files of an earlier format as they are read. The next run saves the current format.

Format 1 made labels out of rules and descriptions, and scored its model against them. In format 2
rules only give hints.
"""

from collections.abc import MutableMapping
from typing import Any

import numpy as np
import pyarrow as pa

from wikityper.corpus.labels.matching import UNLABELLED
from wikityper.corpus.labels.splits import NO_HINT, Part


def migrate_options(options: MutableMapping[str, Any], saved_format: int) -> None:
    if saved_format < 2 and isinstance(options.get("derive"), dict):
        options["derive"].pop("seeds", None)


def migrated_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    lexical = manifest["extractors"].get("lexical", {}).get("settings", {})
    if "hide_templates" in lexical:  # format 1 wrote null for false
        lexical["hide_templates"] = bool(lexical["hide_templates"])
    # Agreement with derived labels is no score, and must not be shown or compared as one.
    if (manifest["validation"] or {}).get("derived"):
        return manifest | {"validation": None, "gains": {}}
    return manifest


def migrated_labels(table: pa.Table) -> pa.Table:
    if "hints" in table.column_names:
        return table
    columns = {name: table[name].to_numpy().copy() for name in table.column_names}
    derived = columns.pop("derived")
    columns["known"][derived], columns["part"][derived] = UNLABELLED, Part.NONE
    columns["hints"] = np.full(len(table), NO_HINT, np.int32)
    return pa.table(columns, metadata=table.schema.metadata)
