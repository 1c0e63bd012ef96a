"""Fits by scikit-learn, glum and plain NumPy. It runs after protocol.py, and the vector is y.

Each result is the coefficients and then the intercept. A ridge path's adds the best λ and its
leave-one-out error.
"""

from functools import partial

from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, RidgeCV

LAMBDAS = np.logspace(-3, 3, 100)


def ridge_by_sklearn(x: Array, y: Array) -> Array:
    fit = RidgeCV(alphas=LAMBDAS).fit(x, y)
    return np.append(fit.coef_, [fit.intercept_, fit.alpha_, -fit.best_score_])


def tall_path(x: Array, y: Array) -> tuple[Array, Callable[[int], Array]]:
    """The leave-one-out residuals of centred data for each λ, and the way to its coefficients."""
    values, vectors = np.linalg.eigh(x.T @ x)
    z = x @ vectors
    inverses = 1 / (values[:, None] + LAMBDAS)
    rotated = (y @ z)[:, None] * inverses
    residuals = y[:, None] - z @ rotated
    residuals /= 1 - 1 / len(y) - np.square(z, out=z) @ inverses
    return residuals, lambda best: vectors @ rotated[:, best]


def wide_path(x: Array, y: Array) -> tuple[Array, Callable[[int], Array]]:
    """The same from XXᵀ, whose first eigenvector is the intercept's."""
    values, vectors = (part[..., 1:] for part in np.linalg.eigh(x @ x.T))
    inverses = 1 / (values[:, None] + LAMBDAS)
    duals = vectors @ ((y @ vectors)[:, None] * inverses)
    return duals / (np.square(vectors) @ inverses), lambda best: duals[:, best] @ x


def ridge_by_numpy(x: Array, y: Array) -> Array:
    """One eigendecomposition, and then all the λ at once in matrix products."""
    means = x.mean(axis=0)
    path = tall_path if x.shape[0] > x.shape[1] else wide_path
    residuals, coefficients = path(x - means, y - y.mean())
    errors = np.einsum("ij,ij->j", residuals, residuals) / len(y)
    best = int(errors.argmin())
    beta = coefficients(best)
    return np.append(beta, [y.mean() - means @ beta, LAMBDAS[best], errors[best]])


def by_glum(x: Array, y: Array, family: str, solver: str) -> Array:
    model = GeneralizedLinearRegressor(family=family, alpha=0, solver=solver, gradient_tol=1e-8)
    fit = model.fit(x, y)
    return np.append(fit.coef_, fit.intercept_)


def binomial_by_sklearn(x: Array, y: Array, solver: str) -> Array:
    fit = LogisticRegression(C=np.inf, solver=solver, tol=1e-8).fit(x, y)
    return np.append(fit.coef_, fit.intercept_)


def poisson_by_sklearn(x: Array, y: Array, solver: str) -> Array:
    fit = PoissonRegressor(alpha=0, solver=solver, tol=1e-8).fit(x, y)
    return np.append(fit.coef_, fit.intercept_)


def fits(x: Array, y: Array) -> Peers:
    peers: Peers = {
        "ridge scikit-learn": partial(ridge_by_sklearn, x, y),
        "ridge numpy": partial(ridge_by_numpy, x, y),
    }
    for family, by_sklearn in [("Poisson", poisson_by_sklearn), ("binomial", binomial_by_sklearn)]:
        peers[f"{family} glum"] = partial(by_glum, x, y, family.lower(), "irls-ls")
        peers[f"{family} scikit-learn"] = partial(by_sklearn, x, y, "newton-cholesky")
        peers[f"{family} scikit-learn-lbfgs"] = partial(by_sklearn, x, y, "lbfgs")
    return peers


serve(fits)
