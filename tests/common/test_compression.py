import bz2
import gzip
import io
import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wikityper.common.compression import decompressed

CONTENT = random.Random(0).randbytes(600_000).hex().encode()
STREAM = bz2.compress(CONTENT, 1)  # blocks of 100 kB


def read(data):
    """What is given, and the type of the error that follows it."""
    given = []
    try:
        given.extend(block for block, _ in decompressed(io.BufferedReader(io.BytesIO(data))))
    except (OSError, EOFError) as error:
        return b"".join(given), type(error)
    return b"".join(given), None


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress])
@given(cuts=st.lists(st.integers(0, 2000), max_size=4))
def test_streams_of_any_size_may_follow_each_other(compress, cuts):
    parts = (CONTENT[start:end] for start, end in pairwise([0, *sorted(cuts), 2000]))
    assert read(b"".join(map(compress, parts))) == (CONTENT[:2000], None)


def test_gzip_may_be_padded_with_zeros():
    assert read(gzip.compress(b"text") + bytes(500)) == (b"text", None)


@pytest.mark.parametrize("length", [3, 20, len(STREAM) // 2, -11, -5, -1])
def test_a_cut_bzip2_file_gives_what_the_standard_library_does(length):
    standard, expected = bz2.BZ2Decompressor(), b""
    while part := standard.decompress(b"" if expected else STREAM[:length]):
        expected += part
    assert read(STREAM[:length]) == (expected, EOFError)


@pytest.mark.parametrize("at", [0, 3, 6, 11, 5000, len(STREAM) * 9 // 10, len(STREAM) - 3])
def test_a_damaged_bzip2_stream_is_told_and_gives_no_wrong_byte(at):
    damaged = STREAM[:at] + bytes([STREAM[at] ^ 0x10]) + STREAM[at + 1 :]
    given, error = read(STREAM * 2 + damaged + STREAM)
    assert error and given and (CONTENT * 3).startswith(given)
