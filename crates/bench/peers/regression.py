"""scikit-learn's and glum's fits. It runs after protocol.py, and the vector is the response.

Each result is the coefficients and then the intercept. RidgeCV's adds its λ and that λ's
leave-one-out error.
"""

from glum import GeneralizedLinearRegressor
from sklearn.linear_model import PoissonRegressor, RidgeCV


def fits(x: Array, y: Array) -> Peers:
    def ridge() -> Array:
        fit = RidgeCV(alphas=np.logspace(-3, 3, 100)).fit(x, y)
        return np.append(fit.coef_, [fit.intercept_, fit.alpha_, -fit.best_score_])

    def poisson_by_glum() -> Array:
        fit = GeneralizedLinearRegressor(family="poisson", alpha=0, gradient_tol=1e-8).fit(x, y)
        return np.append(fit.coef_, fit.intercept_)

    def poisson_by_sklearn() -> Array:
        fit = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-8).fit(x, y)
        return np.append(fit.coef_, fit.intercept_)

    return {
        "ridge scikit-learn": ridge,
        "poisson glum": poisson_by_glum,
        "poisson scikit-learn": poisson_by_sklearn,
    }


serve(fits)
