"""More families, paths and clustered errors. It runs after protocol.py, and the vector is y.

gramlin adds λ(α|β| + (1 − α)β²) to the deviance. These peers add a|β| + bβ²/2 to half its mean.
"""

from functools import partial

import statsmodels.api as sm
from glum import GeneralizedLinearRegressor, NegativeBinomialDistribution, TweedieDistribution
from sklearn.linear_model import lasso_path
from statsmodels.stats.sandwich_covariance import cov_cluster

LAMBDAS_A_ROW = 0.1 * np.logspace(0, -3, 100)


def fit_by_glum(x: Array, y: Array, family: TweedieDistribution | NegativeBinomialDistribution) -> Array:
    model = GeneralizedLinearRegressor(family=family, link="log", alpha=0, gradient_tol=1e-8)
    fit = model.fit(x, y)
    return np.append(fit.coef_, fit.intercept_)


def net_by_glum(x: Array, y: Array) -> Array:
    """For α = ½, a is λ/4n and b is λ/2n."""
    model = GeneralizedLinearRegressor(
        family="poisson", alpha_search=True, alpha=list(0.75 * LAMBDAS_A_ROW), l1_ratio=1 / 3, gradient_tol=1e-7
    )
    return model.fit(x, y).coef_path_.ravel()


def lasso_by_sklearn(x: Array, y: Array) -> Array:
    """With the Gram given and no checks, it neither copies nor reads X again."""
    means, centred = x.mean(axis=0), y - y.mean()
    gram = x.T @ x - len(y) * np.outer(means, means)
    path = lasso_path(x, centred, alphas=LAMBDAS_A_ROW / 2, precompute=gram, Xy=centred @ x, tol=1e-12, check_input=False)
    return path[1].T.ravel()


def clustered_by_statsmodels(x: Array, y: Array) -> Callable[[], Array]:
    """The fit is not timed."""
    fit = sm.GLM(y, sm.add_constant(x, prepend=False), family=sm.families.Poisson()).fit(method="newton")
    clusters = np.arange(len(y)) * 7919 % 10_000
    return lambda: np.sqrt(np.diag(cov_cluster(fit, clusters)))


def cases(x: Array, y: Array) -> Peers:
    if len(y) == 1_000_000:
        return {"clustered errors": clustered_by_statsmodels(x, y)}
    return {
        "Tweedie 1.5": partial(fit_by_glum, x, y, TweedieDistribution(1.5)),
        "negative binomial": partial(fit_by_glum, x, y, NegativeBinomialDistribution(0.5)),
        "Poisson elastic net": partial(net_by_glum, x, y),
        "Gaussian lasso": partial(lasso_by_sklearn, x, y),
    }


serve(cases)
