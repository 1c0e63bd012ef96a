"""NumPy's and tabmat's weighted Grams. It runs after protocol.py, and the vector is the weights."""

from tabmat import DenseMatrix


def in_layout(layout: str, x: Array, weights: Array) -> Peers:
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
        f"numpy {layout}": row_scale,
        f"numpy-sqrt {layout}": square_root,
        f"tabmat {layout}": lambda: matrix.sandwich(weights),
    }


def grams(x: Array, weights: Array) -> Peers:
    by_columns = np.asfortranarray(x)
    return in_layout("row-major", x, weights) | in_layout("column-major", by_columns, weights)


serve(grams)
