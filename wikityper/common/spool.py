"""A list on disk, for random access in flat memory."""

import pickle
import tempfile
from array import array
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """Unpickling is safe here: the temporary file has no name, so only this object writes it."""

    def __init__(self, folder: Path | None = None):
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._offsets = array("q", [0])

    def append(self, item: T) -> None:
        self._file.seek(self._offsets[-1])
        record = memoryview(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
        while record:
            record = record[self._file.write(record) :]
        self._offsets.append(self._file.tell())

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> T:
        start, end = self._offsets[index], self._offsets[index + 1]
        self._file.seek(start)
        return pickle.loads(self._file.read(end - start))

    def __del__(self) -> None:
        self._file.close()
