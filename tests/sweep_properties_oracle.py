"""A reference for the properties of a function of one variable. It shares nothing with symbayes.

A law is some atoms, which are enumerated, and a density, which sweep_oracle.py integrates. An answer is a value and the
scale below which its error is measured absolutely. It counts only if the reference's two grades agree on it.
"""

import itertools
from collections import namedtuple

import numpy as np
import sweep_oracle as o
from numpy import exp, log
from scipy import optimize, special, stats
from sweep_oracle import INF, NoAnswer, Unsure

LAST = 6000  # the integers from here on are not enumerated

# A function of x, each x at which it is u, and the log of the size of its slope.
Map = namedtuple("Map", "to back slope")


def affine(shift, factor):
    return Map(lambda x: shift + factor * x, lambda u: [(u - shift) / factor], lambda x: log(abs(factor)))


SAME = affine(0, 1)
MAPS = {
    "x": SAME,
    "3 - 2*x": affine(3, -2),
    "x^2": Map(np.square, lambda u: [-np.sqrt(u), np.sqrt(u)], lambda x: log(2 * abs(x))),
    "abs(x)": Map(np.abs, lambda u: [-u, u], lambda x: 0),
    "exp(x)": Map(exp, lambda u: [log(u)], lambda x: x),
    "log(x)": Map(log, lambda u: [exp(u)], lambda x: -log(x)),
    "1/x": Map(lambda x: np.divide(1, x), lambda u: [np.divide(1, u)], lambda x: -2 * log(abs(x))),
}


def total(logs):
    return np.logaddexp.reduce(logs, initial=-INF)


def reachable(points):
    """Those at which the quadrature can cut its range."""
    return [x for x in points if 1e-200 < abs(x) < 1e48]


class Law:
    """Proportional to exp(f) on the stretches, and to exp(logs) at the atoms."""

    integer = False  # sweep.judge asks

    def __init__(self, f=lambda x, c: -INF, stretches=(), atoms=(), logs=(), grade=0):
        self.f, self.stretches, self.grade = f, o.cut(stretches, [0]), grade
        atoms, logs = np.array(atoms, float), np.array(logs, float)
        self.atoms, self.logs = atoms[logs > -INF], logs[logs > -INF]
        self.smooth = o.Posterior(f, self.stretches, grade=grade)
        self.endless = len(self.atoms) >= LAST - 1500
        self.log_total = np.logaddexp(self.smooth.log_marginal, total(self.logs))
        if self.log_total == -INF:
            raise NoAnswer("the event is impossible")
        if not abs(self.log_total) < 1e6 or (self.endless and self.logs[-1] > self.log_total - 40):
            raise Unsure("too few digits are left, or too few terms")

    def within(self, ranges, closed=False):
        stretches = [(max(a, lo), min(b, hi)) for lo, hi in ranges for a, b in self.stretches]
        keep = sum(
            ((lo < self.atoms) & (self.atoms < hi)) | closed & np.isin(self.atoms, (lo, hi)) for lo, hi in ranges
        )
        return Law(
            self.f, [(a, b) for a, b in stretches if a < b], self.atoms[keep > 0], self.logs[keep > 0], self.grade
        )

    def log_density(self, x, c):
        inside = sum((a <= x) & (x <= b) for a, b in self.stretches)
        value = self.f(x, c)
        return np.where((inside > 0) & ~np.isnan(value), value, -INF) - self.log_total

    def expect(self, log_h, knots=()):
        """Of exp(log_h), which is smooth between the knots."""
        terms = self.logs + log_h(self.atoms, 1 - self.atoms)
        if np.any(terms == INF):
            raise NoAnswer("it is infinite at an atom")
        if self.endless and terms[-1] > total(terms) - 40:
            if np.all(np.diff(terms[-1000:]) > 0) and np.all(np.diff(terms[-1000:], 2) > -1e-6):
                raise NoAnswer("the sum is infinite")
            raise Unsure("too few terms")
        smooth = self.smooth.log_integral(lambda x, c: self.f(x, c) + log_h(x, c), knots=reachable(knots))
        return exp(np.logaddexp(smooth, total(terms)) - self.log_total)

    def signed(self, h, knots=(), power=1):
        """The means of h^power and of its size. Only exp(x) overflows, and its log is x."""

        def part(sign):
            def log_h(x, c):
                value = np.maximum(sign * h(x, c), 0)
                return power * np.where((value == INF) & (x > 700), x, log(value))

            return self.expect(log_h, knots)

        above, below = part(1), part(-1)
        return above + (-1) ** power * below, above + below

    def moment(self, g, centre=0.0, power=1):
        return self.signed(lambda x, c: g.to(x) - centre, g.back(np.float64(centre)), power)

    def mean(self, g):
        return self.moment(g)

    def variance(self, g):
        mean, size = self.moment(g)
        if not size < 1e100:
            raise Unsure("it overflows")
        return self.moment(g, mean, 2)[0], 1e-20 * size**2

    def skewness(self, g):
        variance, noise = self.variance(g)
        if variance <= noise:
            raise NoAnswer("it is constant")
        return self.moment(g, self.mean(g)[0], 3)[0] / variance**1.5, 1

    def covariance(self, g):
        """With x. It is asked only where both variances are finite."""
        try:
            scale = np.sqrt(self.variance(g)[0] * self.variance(SAME)[0])
        except NoAnswer:
            raise Unsure("a variance is infinite") from None
        m, k = self.mean(g)[0], self.mean(SAME)[0]
        return self.signed(lambda x, c: (g.to(x) - m) * (x - k), [k, *g.back(m)])[0], max(scale, 1e-12 * abs(m * k))

    def mgf(self, g, t):
        if self.endless and g.to(100.0) > 1000:
            raise Unsure("the terms may grow beyond the last")
        for s in (-1e-9, 1e-9, t):  # it must be finite all round 0
            value = self.expect(lambda x, c, s=s: np.minimum(s * g.to(x), 1e300))
            if s != t and not value < 2:
                raise Unsure("it overflows next to 0")
        return value, 0

    def cdf(self, g, u, above=False):
        logs = [total(self.logs[(g.to(self.atoms) > u) == above])]
        for a, b in o.cut(self.stretches, reachable(g.back(np.float64(u)))):
            x = b - 1 - abs(b) if a == -INF else a + 1 + abs(a) if b == INF else (a + b) / 2
            if (g.to(np.float64(x)) > u) == above:
                logs.append(self.smooth.log_integral(self.f, a, b))
        return exp(total(logs) - self.log_total), 0

    def probability(self, g, u):
        return self.cdf(g, u, above=True)

    def distribution(self, g, u):
        mass = total(self.logs[g.to(self.atoms) == u])
        if mass > -INF or not self.stretches:
            return exp(mass - self.log_total), 0
        roots = [x for x in g.back(np.float64(u)) if np.isclose(g.to(x), u, atol=0)]
        if not np.all(np.isfinite(roots)) or np.isin(roots, self.stretches).any():
            raise Unsure("a density has no one value at an end")
        return sum(exp(self.log_density(x, 1 - x) - g.slope(x)) for x in roots), 0

    def height(self, g):
        """The log density of g at g(x)."""
        if len(g.back(1.0)) == 1:
            return lambda x, c: self.log_density(x, c) - g.slope(x)
        return lambda x, c: np.logaddexp(self.log_density(x, c), self.log_density(-x, 1 + x)) - g.slope(x)

    def masses(self, g):
        values, places = np.unique(g.to(self.atoms), return_inverse=True)
        return values, np.bincount(places, exp(self.logs - self.log_total), len(values))

    def places(self, g, levels):
        """Rough quantiles of g."""
        values, masses = self.masses(g)
        if self.stretches:
            rows, shares, _ = self.smooth.table
            values = np.append(values, g.to(rows[:, 0] + rows[:, 1] * exp(rows[:, 2:].mean(axis=1))))
            masses = np.append(masses, shares * exp(self.smooth.log_total - self.log_total))
        order = np.argsort(values)
        return values[order][np.searchsorted(np.cumsum(masses[order]), levels).clip(max=len(order) - 1)]

    def quantile(self, g, p):
        """It is accepted if the distribution function passes p within a step of it."""
        u, low, high = self.places(g, [p, 0.25, 0.75])
        if not np.isfinite([u, low, high]).all():
            raise Unsure("it overflows")
        if self.stretches and self.cdf(g, -1e45)[0] < p < self.cdf(g, 1e45)[0]:
            z = optimize.brentq(lambda z: self.cdf(g, 1e-90 * np.sinh(z))[0] - p, -312, 312, xtol=1e-10, disp=False)
            u = 1e-90 * np.sinh(z)
        scale = 1e-3 * min(high - low, 1) or 1e-3
        step = 1e-7 * max(abs(u), scale)
        if not self.cdf(g, u - step)[0] + 1e-13 < p < self.cdf(g, u + step)[0] - 1e-13:
            raise Unsure("the level is on a flat part")
        return u, scale

    def entropy(self, g):
        if not self.stretches:
            if np.any(g.to(self.atoms[self.logs > self.log_total - 40]) == INF):
                raise Unsure("it overflows")
            return special.entr(self.masses(g)[1]).sum(), 1e-6
        if len(self.atoms):
            raise NoAnswer("masses and densities do not compare")
        height = self.height(g)
        return self.signed(lambda x, c: -height(x, c).clip(-1e300), -np.ravel(self.stretches))[0], 1

    def mode(self, g):
        """Each answer that would do: a point, or the ends of a flat top."""
        if not self.stretches:
            values, masses = self.masses(g)
            tied = values[masses > masses.max() * (1 - 1e-10)]
            return tied.tolist() + [tuple(tied[[0, -1]].tolist())] * (len(tied) > 1), 0
        if len(self.atoms):
            raise NoAnswer("masses and densities do not compare")
        try:
            _, points, flat = o.Posterior(
                self.height(g), self.stretches, -np.ravel(self.stretches), grade=self.grade
            ).summit
        except NoAnswer as reason:
            if "infinity" in str(reason):
                raise Unsure("an infinite x may be a finite g") from None
            raise
        low, high = self.places(g, [0.1, 0.9])
        if flat and len(g.back(1.0)) > 1 and flat[0] < 0 < flat[1]:
            raise Unsure("a folded flat top")
        tops = sorted(g.to(np.array(flat or points)).tolist())
        return [tuple(tops)] if flat else tops, high - low


class Sum(namedtuple("Sum", "member frozen n")):
    """Of n independent members: its moments, and the distribution function of a sum of two."""

    def mean(self, g):
        return g.to(self.n * self.member.mean(SAME)[0]), self.n * self.member.mean(g)[1]

    def variance(self, g):
        return self.n * self.member.variance(g)[0], 0

    def skewness(self, g):
        return self.member.skewness(g)[0] / self.n**0.5, 1

    def places(self, g, levels):
        return self.n * self.member.places(g, levels)

    def cdf(self, g, u):
        knots = u - np.ravel(self.member.stretches)
        return self.member.expect(lambda x, c: self.frozen.logcdf(u - x), knots), 1e-9


def log_density(frozen):
    """SciPy's, but where it underflows or loses the digits next to 1."""
    name, arguments = frozen.dist.name, frozen.args
    if name == "beta" and len(arguments) == 2:
        return lambda x, c: o.beta(x, c, *arguments)
    if name == "laplace":
        return lambda x, c: o.laplace(x, *arguments)
    if name == "pareto":
        return lambda x, c: o.pareto(x, arguments[0], arguments[2])
    return lambda x, c: frozen.logpdf(x)


def from_scipy(frozen, grade):
    lo, hi = map(float, frozen.support())
    if hasattr(frozen, "pmf"):
        atoms = np.arange(lo, min(hi + 1, LAST))
        return Law(atoms=atoms, logs=frozen.logpmf(atoms), grade=grade)
    corner = {"laplace": frozen.args[0], "triang": frozen.ppf(frozen.args[0])}.get(frozen.dist.name, 0)
    return Law(log_density(frozen), o.cut([(lo, hi)], [corner]), grade=grade)


def censored(law, lo, hi):
    below = total([law.smooth.log_integral(law.f, hi=lo), *law.logs[law.atoms <= lo]])
    above = total([law.smooth.log_integral(law.f, lo=hi), *law.logs[law.atoms >= hi]])
    keep = (lo < law.atoms) & (law.atoms < hi)
    stretches = [(max(a, lo), min(b, hi)) for a, b in law.stretches if max(a, lo) < min(b, hi)]
    return Law(law.f, stretches, [lo, *law.atoms[keep], hi], [below, *law.logs[keep], above], law.grade)


def mixture(w, one, other):
    parts = [(log(w), one), (log(1 - w), other)]
    atoms = np.union1d(one.atoms, other.atoms)
    logs = np.full(len(atoms), -INF)
    for weight, law in parts:
        np.logaddexp.at(logs, np.searchsorted(atoms, law.atoms), weight + law.logs - law.log_total)
    spans = one.stretches + other.stretches
    ends = sorted({end for span in spans for end in span})
    stretches = [(a, b) for a, b in itertools.pairwise(ends) if any(lo <= a and b <= hi for lo, hi in spans)]

    def f(x, c):
        return np.logaddexp.reduce([weight + law.log_density(x, c) for weight, law in parts if law.stretches])

    return Law(f, o.cut(stretches, one.smooth.modes + other.smooth.modes), atoms, logs, one.grade)


def order_statistic(law, frozen, k, n):
    if law.stretches:

        def f(x, c):
            return law.f(x, c) + special.xlogy(k - 1, frozen.cdf(x)) + special.xlogy(n - k, frozen.sf(x))

        return Law(f, law.stretches, grade=law.grade)
    below, at, above = frozen.cdf(law.atoms - 1), exp(law.logs), frozen.sf(law.atoms)
    ways = [(i, j, n - i - j) for i in range(k) for j in range(k - i, n - i + 1)]
    masses = sum(special.comb(n, i) * special.comb(n - i, j) * below**i * at**j * above**m for i, j, m in ways)
    return Law(atoms=law.atoms, logs=log(masses), grade=law.grade)


def convolution(law, n):
    masses = one = exp(law.logs)
    for _ in range(n - 1):
        masses = np.convolve(masses, one)[:LAST]
    return Law(atoms=n * law.atoms[0] + np.arange(len(masses)), logs=log(masses), grade=law.grade)


def information(family, a, b, grade):
    """About a, in one observation, by differences of the log density."""
    step = (abs(a) or 1) * (1e-4, 2e-4)[grade] * (min(1, 10 * (1 - a)) if 0 < a < 1 else 1)
    near = [family(a + k * step, b) for k in (-2, -1, 1, 2)]
    if near[0].support() != near[-1].support():
        raise NoAnswer("the support moves")
    logs = [(lambda x, c, d=d: d.logpmf(x)) if hasattr(d, "pmf") else log_density(d) for d in near]

    def score(x, c):
        return np.nan_to_num(sum(w * f(x, c) for w, f in zip((1, -8, 8, -1), logs)) / (12 * step), posinf=0, neginf=0)

    return from_scipy(family(a, b), grade).signed(score, power=2)[0]


def cubature(kind, m, S, n, grade):
    """Points of three entries, and weights that are exact for polynomials of low degree."""
    if kind == "Multinomial":
        points = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
        return points, stats.multinomial.pmf(points, n, m)
    if kind == "Dirichlet":  # by breaking a stick
        rules = [special.roots_jacobi(6 + grade, sum(m[j + 1 :]) - 1, m[j] - 1) for j in (0, 1)]
    else:
        rules = 3 * [special.roots_hermitenorm(6 + grade)]
    z = np.array(list(itertools.product(*(nodes for nodes, _ in rules))))
    weights = np.prod(list(itertools.product(*(w / w.sum() for _, w in rules))), axis=1)
    if kind == "Dirichlet":
        u, v = (1 + z.T) / 2
        return np.transpose([u, (1 - u) * v, (1 - u) * (1 - v)]), weights
    return m + z @ np.linalg.cholesky(S).T, weights
