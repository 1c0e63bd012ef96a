"""How a peer's script talks to the benchmark program, which puts this before it and starts both.

The arguments are the rows and the columns. Standard input holds X (row-major) and a vector with an
entry for each row as raw doubles, and then a line with a peer's name for each run. The reply to a
line is raw doubles too: the seconds taken, then the result.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Peers = dict[str, Callable[[], Array]]

# OpenBLAS and OpenMP threads spin after a call, and would slow the next contender.
SETTLE_SECONDS = 0.1


def read(count: int) -> Array:
    return np.frombuffer(sys.stdin.buffer.read(8 * count), dtype=np.float64).copy()


def serve(make_peers: Callable[[Array, Array], Peers]) -> None:
    rows, columns = map(int, sys.argv[1:])
    peers = make_peers(read(rows * columns).reshape(rows, columns), read(rows))
    for request in sys.stdin.buffer:
        start = time.perf_counter()
        result = peers[request.decode().strip()]()
        seconds = time.perf_counter() - start
        time.sleep(SETTLE_SECONDS)
        sys.stdout.buffer.write(np.float64(seconds).tobytes() + result.tobytes())
        sys.stdout.buffer.flush()
