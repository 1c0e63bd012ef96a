"""Times NumPy's and tabmat's weighted Grams for the benchmark program, which starts this.

The arguments are the rows and the columns. Standard input holds X (row-major) and the weights as
raw doubles, and then one line "PEER LAYOUT" for each run. The reply to a line is raw doubles too:
the seconds taken, then the Gram.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from tabmat import DenseMatrix

Array = NDArray[np.float64]

# OpenBLAS and OpenMP threads spin after a call, and would slow the next contender.
SETTLE_SECONDS = 0.1


def read(count: int) -> Array:
    return np.frombuffer(sys.stdin.buffer.read(8 * count), dtype=np.float64).copy()


def peers(x: Array, weights: Array) -> dict[str, Callable[[], Array]]:
    """Each peer's Gram. NumPy's scaled copy is allocated beforehand, as faer's is."""
    scaled = np.empty_like(x)
    matrix = DenseMatrix(x)

    def row_scale() -> Array:
        np.multiply(x, weights[:, None], out=scaled)
        return scaled.T @ x

    def square_root() -> Array:
        np.multiply(x, np.sqrt(weights)[:, None], out=scaled)
        return scaled.T @ scaled

    return {
        "numpy": row_scale,
        "numpy-sqrt": square_root,
        "tabmat": lambda: matrix.sandwich(weights),
    }


def main() -> None:
    rows, columns = map(int, sys.argv[1:])
    x = read(rows * columns).reshape(rows, columns)
    weights = read(rows)
    layouts = {
        "row-major": peers(x, weights),
        "column-major": peers(np.asfortranarray(x), weights),
    }
    for request in sys.stdin.buffer:
        peer, layout = request.decode().split()
        start = time.perf_counter()
        gram = layouts[layout][peer]()
        seconds = time.perf_counter() - start
        time.sleep(SETTLE_SECONDS)
        sys.stdout.buffer.write(np.float64(seconds).tobytes() + gram.tobytes())
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
