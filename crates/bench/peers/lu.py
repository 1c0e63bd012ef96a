"""LAPACK's gesv in NumPy's loop over a stack of systems. It runs after protocol.py.

Each row of X is a column of a matrix, and the vector holds the right-hand sides.
"""


def solves(columns: Array, b: Array) -> Peers:
    order = columns.shape[1]
    a = columns.reshape(-1, order, order).transpose(0, 2, 1)
    return {"numpy": lambda: np.linalg.solve(a, b.reshape(-1, order, 1))}


serve(solves)
