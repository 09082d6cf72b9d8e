"""The functions that derived code may call. Those that it does are copied into it without their annotations."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import optimize, special

Array = Any
Size = int | tuple[int, ...] | None
Function = Callable[[Array], Array]


def totals(shape: Array, places: Array, values: Array) -> Array:
    """Add each value to its place in an array of zeros."""
    found = np.zeros(shape)
    np.add.at(found, places, values)
    return found


def first_totals(values: Array, count: Array) -> Array:
    """The sum of the first `count` values."""
    return np.concatenate([[0], np.cumsum(values)])[np.clip(count, 0, len(values))]


def normalised(log_weights: Array) -> Array:
    """Probabilities along the first axis, and the logarithm of what the weights added up to."""
    top = log_weights.max(axis=0)
    weights = np.exp(log_weights - top)
    total = weights.sum(axis=0)
    weights *= 1 / total
    return weights, top + np.log(total)


def draw_label(rng: Generator, log_weights: Array) -> Array:
    """A place along the first axis, with a probability in proportion to its weight."""
    cumulative = np.exp(log_weights - log_weights.max(axis=0)).cumsum(axis=0)
    if np.isnan(cumulative[-1]).any():
        raise FloatingPointError("no value of a label is possible")
    return (cumulative < cumulative[-1] * rng.random(cumulative.shape[1:])).sum(axis=0)


def draw_gamma(rng: Generator, shape: Array, rate: Array, size: Size) -> Array:
    """It never underflows to 0."""
    return np.maximum(rng.standard_gamma(shape, size) / rate, 1e-300)


def draw_beta(rng: Generator, a: Array, b: Array, size: Size) -> Array:
    """It is never rounded to an end."""
    return np.clip(rng.beta(a, b, size), 1e-300, 1 - 1e-16)


def draw_dirichlet(rng: Generator, alpha: Array) -> Array:
    """Along the last axis. Gamma variables are drawn in logarithms, since those of small shape underflow."""
    logs = np.log(rng.standard_gamma(alpha + 1)) - rng.standard_exponential(alpha.shape) / alpha
    return np.maximum(special.softmax(logs, axis=-1), 1e-300)


def draw_normal_vector(rng: Generator, mean: Array, cov: Array) -> Array:
    return mean + (np.linalg.cholesky(cov) @ rng.standard_normal((*mean.shape, 1)))[..., 0]


def draw_wishart(rng: Generator, df: Array, scale: Array) -> Array:
    """By Bartlett's decomposition."""
    size = scale.shape[-1]
    squares = rng.chisquare(np.asarray(df)[..., None] - np.arange(size), scale.shape[:-1])
    root = np.tril(rng.standard_normal(scale.shape), -1) + np.sqrt(squares)[..., None] * np.eye(size)
    root = np.linalg.cholesky(scale) @ root
    return root @ root.swapaxes(-1, -2)


def log_between(lo: Array, hi: Array) -> Array:
    """The logarithm of the standard normal probability of an interval, from its nearer tail."""
    lo, hi = np.where(lo > 0, -hi, lo), np.where(lo > 0, -lo, hi)
    return special.log_ndtr(hi) + np.log1p(-np.exp(special.log_ndtr(lo) - special.log_ndtr(hi)))


def draw_truncated_normal(rng: Generator, mean: Array, sd: Array, lo: Array, hi: Array, size: Size) -> Array:
    """By the inverse of its distribution function, in the nearer tail."""
    side = np.where(lo > mean, -1, 1)
    ends = special.log_ndtr(side * (lo - mean) / sd), special.log_ndtr(side * (hi - mean) / sd)
    share = rng.random(size)
    return mean + side * sd * special.ndtri_exp(np.logaddexp(ends[0] + np.log(share), ends[1] + np.log1p(-share)))


def slice_step(rng: Generator, log_density: Function, x: Array, lo: Array, hi: Array) -> Array:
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


def slice_whole(rng: Generator, log_density: Function, x: Array, lo: Array, hi: Array) -> Array:
    """For whole numbers: each is spread over the unit interval above it."""
    return np.floor(
        slice_step(rng, lambda y: log_density(np.floor(y)), x + rng.random(np.shape(x)), lo, hi + 1)
    ).astype(int)


def slice_vector(rng: Generator, log_density: Function, x: Array) -> Array:
    """One entry after another."""
    for axis in np.eye(x.shape[-1]):

        def along(step: Array, x: Array = x, axis: Array = axis) -> Array:
            return log_density(x + step[..., None] * axis)

        x = x + slice_step(rng, along, np.zeros(x.shape[:-1]), -np.inf, np.inf)[..., None] * axis
    return x


def climb(objective: Function, x: Array, lo: Array, hi: Array) -> Array:
    """The nearest maximum. The ends are kept off by a map from the whole line."""
    size, lo, hi = np.shape(x), np.asarray(lo), np.asarray(hi)
    below, above = np.all(lo > -1e99), np.all(hi < 1e99)
    if below and above:
        start, inside = special.logit((x - lo) / (hi - lo)), lambda u: lo + (hi - lo) * special.expit(u)
    elif below or above:
        start, inside = np.log(x - lo if below else hi - x), lambda u: lo + np.exp(u) if below else hi - np.exp(u)
    else:
        start, inside = x, lambda u: u

    def loss(u: Array) -> Array:
        return np.nan_to_num(-np.sum(objective(inside(u.reshape(size)))), nan=1e300, posinf=1e300)

    found = optimize.minimize(loss, np.ravel(start), method="BFGS", jac="3-point", options={"gtol": 1e-10})
    return inside(found.x.reshape(size))


def moved_inside(rng: Generator, x: Array, lo: Array, hi: Array, whole: bool) -> Array:
    """Each value as it is if it is within its range or that is empty, and else one that is."""
    width = np.minimum(hi - lo, 2)
    new = np.where(lo > -1e99, lo, hi - width) + width * rng.uniform(0.25, 0.75, np.shape(x))
    inside = (lo <= x) & (x <= hi) if whole else (lo < x) & (x < hi)
    return np.where(inside | (lo > hi), x, np.rint(new) if whole else new).astype(int if whole else float)


def made_possible(rng: Generator, log_density: Function, x: Array, lo: Array, hi: Array) -> Array:
    """Each value whose density is 0 is replaced by one whose density is not, if a few tries find one."""
    for _ in range(300):
        if (fine := log_density(x) > -np.inf).all():
            break
        new = (x + rng.normal(0, 10 ** rng.uniform(-2, 2), np.shape(x))).astype(np.asarray(x).dtype)
        x = np.where(~fine & (lo <= new) & (new <= hi) & (log_density(new) > -np.inf), new, x)
    return x
