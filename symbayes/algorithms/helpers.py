"""The functions that derived code may call. Those that it does are copied into it, so each stands alone."""

import numpy as np
from scipy import optimize, special


def totals(shape, places, values):
    """Add each value to its place in an array of zeros."""
    found = np.zeros(shape)
    np.add.at(found, places, values)
    return found


def first_totals(values, count):
    """The sum of the first `count` values."""
    return np.concatenate([[0], np.cumsum(values)])[np.clip(count, 0, len(values))]


def normalised(log_weights):
    """Probabilities along the first axis, and the logarithm of what the weights added up to."""
    top = log_weights.max(axis=0)
    weights = np.exp(log_weights - top)
    total = weights.sum(axis=0)
    weights *= 1 / total
    return weights, top + np.log(total)


def draw_label(rng, log_weights):
    """A place along the first axis, with a probability in proportion to its weight."""
    cumulative = np.exp(log_weights - log_weights.max(axis=0)).cumsum(axis=0)
    if np.isnan(cumulative[-1]).any():
        raise FloatingPointError("no value of a label is possible")
    return (cumulative < cumulative[-1] * rng.random(cumulative.shape[1:])).sum(axis=0)


def draw_gamma(rng, shape, rate, size):
    """It never underflows to 0."""
    return np.maximum(rng.standard_gamma(shape, size) / rate, 1e-300)


def draw_beta(rng, a, b, size):
    """It is never rounded to an end."""
    return np.clip(rng.beta(a, b, size), 1e-300, 1 - 1e-16)


def draw_dirichlet(rng, alpha):
    """Along the last axis. Gamma variables are drawn in logarithms, since those of small shape underflow."""
    logs = np.log(rng.standard_gamma(alpha + 1)) - rng.standard_exponential(alpha.shape) / alpha
    return np.maximum(special.softmax(logs, axis=-1), 1e-300)


def draw_normal_vector(rng, mean, cov):
    return mean + (np.linalg.cholesky(cov) @ rng.standard_normal((*mean.shape, 1)))[..., 0]


def draw_wishart(rng, df, scale):
    """By Bartlett's decomposition."""
    size = scale.shape[-1]
    squares = rng.chisquare(np.asarray(df)[..., None] - np.arange(size), scale.shape[:-1])
    root = np.tril(rng.standard_normal(scale.shape), -1) + np.sqrt(squares)[..., None] * np.eye(size)
    root = np.linalg.cholesky(scale) @ root
    return root @ root.swapaxes(-1, -2)


def log_between(lo, hi):
    """The logarithm of the standard normal probability of an interval, from its nearer tail."""
    lo, hi = np.where(lo > 0, -hi, lo), np.where(lo > 0, -lo, hi)
    return special.log_ndtr(hi) + np.log1p(-np.exp(special.log_ndtr(lo) - special.log_ndtr(hi)))


def draw_truncated_normal(rng, mean, sd, lo, hi, size):
    """By the inverse of its distribution function, in the nearer tail."""
    side = np.where(lo > mean, -1, 1)
    ends = special.log_ndtr(side * (lo - mean) / sd), special.log_ndtr(side * (hi - mean) / sd)
    share = rng.random(size)
    return mean + side * sd * special.ndtri_exp(np.logaddexp(ends[0] + np.log(share), ends[1] + np.log1p(-share)))


def slice_step(rng, log_density, x, lo, hi):
    """Neal's shrinking procedure, for each member at once. The window's width is random, so as to suit any scale."""
    size = np.shape(x)
    level, width = log_density(x) - rng.standard_exponential(size), 10 ** min(rng.exponential(4), 40.0)
    left = x - width * rng.random(size)
    left, right = np.maximum(left, lo), np.minimum(left + width, hi)
    for _ in range(2000):
        new = left + (right - left) * rng.random(size)
        if (done := log_density(new) >= level).all():
            return new
        left, right = np.where(done | (new < x), new, left), np.where(done | (new >= x), new, right)
    raise FloatingPointError("a density has no value where the chain is")


def slice_whole(rng, log_density, x, lo, hi):
    """For whole numbers: each is spread over the unit interval above it."""
    return np.floor(
        slice_step(rng, lambda y: log_density(np.floor(y)), x + rng.random(np.shape(x)), lo, hi + 1)
    ).astype(int)


def slice_vector(rng, log_density, x):
    """One entry after another."""
    for axis in np.eye(x.shape[-1]):

        def along(step, x=x, axis=axis):
            return log_density(x + step[..., None] * axis)

        x = x + slice_step(rng, along, np.zeros(x.shape[:-1]), -np.inf, np.inf)[..., None] * axis
    return x


def climb(objective, x, lo, hi):
    """The nearest maximum. The ends are kept off by a map from the whole line."""
    size, lo, hi = np.shape(x), np.asarray(lo), np.asarray(hi)
    below, above = np.all(lo > -1e99), np.all(hi < 1e99)
    if below and above:
        start, inside = special.logit((x - lo) / (hi - lo)), lambda u: lo + (hi - lo) * special.expit(u)
    elif below or above:
        start, inside = np.log(x - lo if below else hi - x), lambda u: lo + np.exp(u) if below else hi - np.exp(u)
    else:
        start, inside = x, lambda u: u

    def loss(u):
        return np.nan_to_num(-np.sum(objective(inside(u.reshape(size)))), nan=1e300, posinf=1e300)

    found = optimize.minimize(loss, np.ravel(start), method="BFGS", jac="3-point", options={"gtol": 1e-10})
    return inside(found.x.reshape(size))


def moved_inside(rng, x, lo, hi, whole):
    """Each value as it is if it is within its range, and else one that is."""
    width = np.minimum(hi - lo, 2)
    new = np.where(lo > -1e99, lo, hi - width) + width * rng.uniform(0.25, 0.75, np.shape(x))
    return (
        np.where((lo <= x) & (x <= hi), x, np.rint(new)).astype(int) if whole else np.where((lo < x) & (x < hi), x, new)
    )
