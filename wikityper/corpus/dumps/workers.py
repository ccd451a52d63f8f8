"""Parses the pieces of a large dump in processes of their own.

A worker is a fresh interpreter, not a fork, so it takes over no threads and no torch. It ends when
its input does, which is also what happens when its parent is killed.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from wikityper.common.errors import InputError
from wikityper.common.files import binary_stdout
from wikityper.common.threads import CORES, in_order
from wikityper.corpus.dumps.dump import Chunk, Record, chunk_of
from wikityper.corpus.dumps.pieces import Piece
from wikityper.corpus.io.archives import on_disk

Parse = Callable[[Piece], Iterable[Record]]  # must be picklable

TRIAL_SECONDS = 0.3  # of parsing in this process, to see how long the rest would take
WORTH_WORKERS_SECONDS = 1.0
PIPE_SECONDS_PER_BYTE = 6e-9  # what it costs to send a piece out and its articles back
_PIPE_BYTES = 2**20  # large, since each read from a pipe has to wait for the GIL
_SERVE = f"from {__name__} import serve; serve()"


def parse_all(
    parse: Parse, pieces: Generator[Piece, None, None], path: Path
) -> Generator[Chunk, None, None]:
    """Parse in this process, and switch to workers once parsing proves to be the bottleneck."""
    size, spent, began = on_disk(path).stat().st_size, 0.0, time.process_time()
    piping = 0.0
    with closing(pieces):
        for piece in pieces:
            started = time.thread_time()
            chunk = chunk_of(parse(piece), piece.position)
            spent += time.thread_time() - started
            piping += PIPE_SECONDS_PER_BYTE * len(piece.data)
            yield chunk
            is_long = spent * (size / max(1, piece.position) - 1) >= WORTH_WORKERS_SECONDS
            per_core = (time.process_time() - began + piping) / CORES
            if spent >= TRIAL_SECONDS and is_long and per_core < spent:
                with closing(_Workers(parse)) as workers:
                    pool = ThreadPoolExecutor(CORES)
                    yield from in_order(pool, workers.parse, pieces, 2 * CORES)


class _Workers:
    """A process for each thread that asks."""

    def __init__(self, parse: Parse):
        self._parse = parse
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def parse(self, piece: Piece) -> Chunk:
        thread = threading.get_ident()
        if thread not in self._processes:
            self._processes[thread] = _start()
        process = self._processes[thread]
        assert process.stdin and process.stdout
        try:
            pickle.dump((self._parse, piece), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            result = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
            cause = f"a process that read {piece.path} ended with status {process.wait()}"
            raise ChildProcessError(f"{cause}; it may have run out of memory") from error
        if isinstance(result, InputError):
            raise result
        return result

    def close(self) -> None:
        for process in self._processes.values():
            with suppress(BrokenPipeError), process:
                process.kill()


def _start() -> subprocess.Popen[bytes]:
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | settings,
        pipesize=_PIPE_BYTES,
        start_new_session=True,  # Ctrl-C is for the parent
    )


def serve() -> None:
    with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError), binary_stdout() as out:
        while True:
            parse, piece = pickle.load(sys.stdin.buffer)
            try:
                result: Chunk | InputError = chunk_of(parse(piece), piece.position)
            except InputError as error:
                result = error
            pickle.dump(result, out, pickle.HIGHEST_PROTOCOL)
            out.flush()
    os._exit(0)  # a last flush would complain of the closed pipe
