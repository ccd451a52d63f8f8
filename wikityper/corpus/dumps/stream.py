"""The content of a compressed or plain file, in blocks."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from isal import isal_zlib

from wikityper.common.errors import InputError
from wikityper.common.files import decompress
from wikityper.corpus.dumps.dump import IncompleteDump

BLOCK_BYTES = 2**18
MAX_RECORD_BYTES = 32 * 2**20  # Wikipedia allows a page 2 MiB of wikitext
TOO_LARGE = f"the page is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB"


def blocks(path: Path) -> Iterator[tuple[bytes, int]]:
    """Each block, with the position reached in the file on disk."""
    position = 0
    try:
        with path.open("rb") as raw, cast(io.BufferedIOBase, decompress(raw)) as content:
            # Unlike read, read1 loses nothing that came before a cut.
            while block := content.read1(BLOCK_BYTES):
                position = raw.tell()
                yield block, position
    except EOFError as error:
        raise IncompleteDump(file=path, place=f"byte {path.stat().st_size:,}") from error
    except (OSError, isal_zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
        raise InputError(cause, path, f"after byte {position:,}") from error
