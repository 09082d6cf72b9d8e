"""A reference posterior for one scalar unknown. It shares nothing with symbayes.

The range is cut at each kink and mode, and each stretch is integrated from both its ends in the log of the distance,
so that no peak is too narrow or too far. Beyond the last node the integrand is a power, whose exponent says whether the
integral is finite. A function of the unknown takes `t` and `c = 1 - t`, which keeps its digits next to 1.
"""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import optimize, signal, special

INF = math.inf
NODES, WEIGHTS = special.roots_sh_legendre(10)


class Unsure(Exception):
    """The reference cannot decide."""


class NoAnswer(Exception):
    """What was asked for does not exist."""


# Log densities that do not cancel at large counts (Loader, "Fast and accurate computation of binomial probabilities").
def poisson(x, mean):
    x = np.asarray(x, float)
    r = (mean - x) / x
    deviance = x * (r - np.where(abs(r) < 0.5, np.log1p(r), np.log(mean / x)))
    series = np.log(2 * np.pi * x) / 2 + 1 / (12 * x) - 1 / (360 * x**3)
    stirling = np.where(x > 100, series, special.gammaln(x + 1) - special.xlogy(x, x) + x)
    return np.where(x == 0, -mean, -deviance - stirling)


def binomial(x, y, p, q):
    """Of x successes and y failures."""
    return poisson(x, (x + y) * p) + poisson(y, (x + y) * q) - poisson(x + y, x + y)


def negative_binomial(x, r, p, q):
    return binomial(r, x, p, q) - np.log1p(x / r)


def beta(x, c, a, b):
    return binomial(a, b, x, c) + np.log(a * b / (a + b)) - np.log(x) - np.log(c)


def gamma(x, shape, rate):
    return poisson(shape, rate * x) + np.log(shape / x)


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(sd) - math.log(2 * math.pi) / 2


def student(x, df, loc, scale):
    constant = special.betaln(df / 2, 0.5) + np.log(scale * df**0.5)
    return -(df + 1) / 2 * np.log1p(((x - loc) / scale) ** 2 / df) - constant


def laplace(x, loc, scale):
    return -abs(x - loc) / scale - np.log(2 * scale)


def logistic(x, loc, scale):
    z = abs(x - loc) / scale
    return -z - 2 * np.log1p(np.exp(-z)) - np.log(scale)


def weibull(x, shape, scale):
    return np.log(shape / x) + shape * np.log(x / scale) - np.power(x / scale, shape)


def pareto(x, shape, minimum):
    return np.log(shape / x) + shape * np.log(minimum / x)


def inverse_gaussian(x, mean, shape):
    return np.log(shape / (2 * np.pi * x**3)) / 2 - shape * (x / mean - 1) ** 2 / (2 * x)


def von_mises(x, mu, kappa):
    return kappa * (np.cos(x - mu) - 1) - np.log(2 * np.pi * special.i0e(kappa))


def cut(stretches, points):
    inner = [[a, *sorted({float(p) for p in points if a < p < b}), b] for a, b in stretches]
    return [pair for ends in inner for pair in pairwise(ends)]


def halves(a, b):
    """Each finite end, the direction from it, and how far it reaches."""
    return [(float(end), sign, float(b - a) / 2) for end, sign in ((a, 1), (b, -1)) if abs(end) < INF]


def at(function, anchor, step=0.0):
    step = np.asarray(step, float)
    value = function(anchor + step, (1 - anchor) - step) + np.zeros_like(anchor + step)
    return np.where(np.isnan(value), -INF, value)


class Posterior:
    """The law proportional to exp(log_joint) on some stretches, smooth between knots. Grades 0 and 1 share no node."""

    def __init__(self, log_joint, stretches, knots=(), integer=False, grade=0):
        self.f, self.integer, self.grade = log_joint, integer, grade
        self.stretches = cut(stretches, [0, *knots])
        self.lo, self.hi = (stretches[0][0], stretches[-1][1]) if stretches else (INF, -INF)
        self.far, self.width, self.window = ((1e50, 3.0, 3000), (1e65, 2.3, 5000))[grade]

    def span(self, anchor, reach):
        """The logs of the least and the greatest distance from an anchor."""
        near = min(1, reach) / self.far if anchor in (0, 1) else min(abs(anchor), reach) * 1e-17
        return math.log(near), math.log(min(reach, self.far))

    def power(self, function, anchor, sign, u):
        """The exponent of the distance in exp(function), next to the distance exp(u)."""
        inner, outer = at(function, anchor, sign * np.exp([u - 5, u + 5]))
        return (outer - inner) / 10

    @cached_property
    def scans(self):
        """For each stretch, points in order and the log joint there."""
        found = []
        for a, b in self.stretches:
            t, f = [], []
            for anchor, sign, reach in halves(a, b) if a < b else []:
                steps = sign * np.exp(np.arange(*self.span(anchor, reach), self.width / 12))[::sign]
                t.append(anchor + steps)
                f.append(at(self.f, anchor, steps))
            if t:
                found.append((a, b, np.concatenate(t), np.concatenate(f)))
        return found

    @cached_property
    def modes(self):
        """The local maxima inside the stretches."""
        found = []
        for _, _, t, f in self.scans:
            peaks = signal.find_peaks(np.arcsinh(f.clip(-1e300, 1e300)), prominence=1e-11)[0]
            for j in {f.argmax(), *sorted(peaks, key=lambda j: -f[j])[:4]}:
                if f[j] > max(f[0], f[-1]) or j in peaks:
                    left, right = t[max(j - 2, 0)], t[min(j + 2, len(t) - 1)]
                    for _ in range(8):
                        grid = np.linspace(left, right, 129)
                        k = at(self.f, grid).argmax()
                        left, right = grid[max(k - 1, 0)], grid[min(k + 1, 128)]
                    found.append(float(grid[k]))
        return found

    def integers(self, lo, hi):
        """The integers of lo..hi next to an end, knot or mode, and the gaps between: there a sum is an integral."""
        centres = [lo, hi, *self.modes, *(a for a, _ in self.stretches)]
        centres = sorted({round(c) for c in centres if lo <= c <= hi and abs(c) < 1e15})
        windows = [np.arange(max(lo, c - self.window), min(hi, c + self.window) + 1.0) for c in centres]
        atoms = np.unique(np.concatenate([[], *windows]))
        gaps = [(atoms[j] + 0.5, atoms[j + 1] - 0.5) for j in np.flatnonzero(np.diff(atoms) > 1)]
        return atoms, gaps + ([(atoms[-1] + 0.5, INF)] if hi == INF and len(atoms) else [])

    def panel(self, function, rows):
        """The log of the integral over each row (anchor, sign, u0, u1)."""
        anchor, sign, u0, u1 = rows.T[:, :, None]
        u = u0 + (u1 - u0) * NODES
        terms = at(function, anchor, sign * np.exp(u)) + u + np.log(WEIGHTS * (u1 - u0))
        top = terms.max(axis=1).clip(-1e308)
        return top + np.log(np.exp(terms - top[:, None]).sum(axis=1))

    def pieces(self, function, lo=-INF, hi=INF, knots=()):
        """Rows that cover lo < t < hi, and the log of each one's integral. An atom or a remainder has sign 0."""
        atoms, logs, rows = [], [], []
        if self.integer:
            atoms, stretches = self.integers(max(self.lo, np.floor(lo) + 1), min(self.hi, np.ceil(hi) - 1))
            atoms, logs = list(atoms), list(at(function, atoms))
        else:
            stretches = [(max(a, lo), min(b, hi)) for a, b in self.stretches if max(a, lo) < min(b, hi)]
            stretches = cut(stretches, [*self.modes, *knots])
        for anchor, sign, reach in (half for stretch in stretches for half in halves(*stretch)):
            near, far = self.span(anchor, reach)
            edges = np.linspace(near, far, math.ceil((far - near) / self.width) + 1)
            rows += [(anchor, sign, *pair) for pair in pairwise(edges)]
            for u, way, where in [(near, 1, anchor)] * (anchor in (0, 1)) + [(far, -1, sign * INF)] * (reach == INF):
                last = at(function, anchor, sign * math.exp(u))
                decay = way * (self.power(function, anchor, sign, u) + 1)
                if last > -INF and decay < 1e-3:
                    raise NoAnswer("the integral is infinite")
                atoms.append(where)
                logs.append(last + u - np.log(decay) if last > -INF and decay > 0 else -INF)
        done = [np.outer(atoms, [1, 0, 0, 0])]
        done[0][:, 1:] = 0
        logs, rows = [np.array(logs)], np.reshape(rows, (-1, 4))
        whole = self.panel(function, rows)
        for depth in range(12):
            if not len(rows):
                break
            parts = np.repeat(rows, 2, axis=0)
            parts[::2, 3] = parts[1::2, 2] = rows[:, 2:].mean(axis=1)
            split = self.panel(function, parts)
            total = np.logaddexp.reduce(np.concatenate([*logs, split]))
            error = abs(np.exp(whole - total) - np.exp(np.logaddexp(split[::2], split[1::2]) - total))
            again = np.repeat(error > 1e-11 + 1e-16 * abs(total), 2) & (depth < 11) & (len(rows) < 2000 or depth < 2)
            done.append(parts[~again])
            logs.append(split[~again])
            rows, whole = parts[again], split[again]
        return np.concatenate(done), np.concatenate(logs)

    def log_integral(self, function, *limits, **options):
        return np.logaddexp.reduce(self.pieces(function, *limits, **options)[1], initial=-INF)

    @cached_property
    def log_marginal(self):
        return self.log_integral(self.f) if self.stretches else -INF

    @property
    def log_total(self):
        if self.log_marginal == -INF:
            raise NoAnswer("the data are impossible")
        if not abs(self.log_marginal) < 3e9:
            raise Unsure("too few digits are left")
        return self.log_marginal

    def density(self, t):
        total = self.log_total
        inside = any(a <= t <= b for a, b in self.stretches) and not (self.integer and t % 1)
        return float(np.exp(at(self.f, t) - total)) if inside else 0.0

    def probability(self, *ranges):
        """Of a union of disjoint open ranges."""
        total = self.log_total
        return float(sum(np.exp(self.log_integral(self.f, lo, hi) - total) for lo, hi in ranges))

    def positive_part(self, g):
        total = self.log_total
        log = self.log_integral(lambda t, c: self.f(t, c) + np.log(np.maximum(g(t, c), 0)), knots=[1])
        return float(np.exp(log - total))

    def mean(self, g):
        """The means of g and of |g|. It may change sign at 0 and 1."""
        above, below = self.positive_part(g), self.positive_part(lambda t, c: -g(t, c))
        return above - below, above + below

    def variance(self, g):
        def about(centre):
            return self.positive_part(lambda t, c: (g(t, c) - centre) ** 2)

        mean = self.mean(g)[0]
        if (rough := about(mean)) > 1e-4 * mean**2:
            return rough
        return about(mean + self.mean(lambda t, c: g(t, c) - mean)[0])  # a narrow law needs each digit of its mean

    @cached_property
    def table(self):
        total = self.log_total
        rows, logs = self.pieces(self.f)
        order = np.argsort(rows[:, 0] + rows[:, 1] * np.exp(rows[:, 2:].mean(axis=1)))
        masses = np.exp(logs[order] - total)
        return rows[order], masses / masses.sum(), np.cumsum(masses) / masses.sum()

    def quantile(self, p):
        rows, masses, totals = self.table
        p += self.integer * (self.grade - 0.5) * 1e-9  # the grades disagree where p is on a step
        j = min(np.searchsorted(totals, p), len(rows) - 1)
        anchor, sign, u0, u1 = rows[j]
        if abs(anchor) == INF:
            raise Unsure("the quantile is beyond the last node")
        if not sign:
            return float(anchor)
        share = np.clip((totals[j] - p) / masses[j], 0, 1)
        share, whole = 1 - share if sign > 0 else share, self.panel(self.f, rows[j : j + 1])[0]

        def excess(u):
            return np.exp(self.panel(self.f, np.array([[anchor, sign, u0, u]]))[0] - whole) - share

        t = anchor + sign * math.exp(optimize.brentq(excess, u0, u1, xtol=1e-11))
        return float(math.ceil(t - 0.5) if self.integer else t)

    @cached_property
    def spread(self):
        return max(self.quantile(0.75) - self.quantile(0.25), self.integer)

    def interval(self, level):
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def hdi(self, level):
        def tilt(p):
            left, right = at(self.f, np.array([self.quantile(p), self.quantile(p + level)])).clip(-1e300, 1e300)
            return left - right

        first, last = 1e-11, 1 - level - 1e-11
        if tilt(first) >= 0 and self.quantile(first + level) < self.hi - 1e-12 * self.spread:
            lo, hi = self.lo, self.quantile(level)
        elif tilt(last) <= 0:
            lo, hi = self.quantile(1 - level), self.hi
        else:
            p = optimize.brentq(tilt, first, last, xtol=1e-12)
            lo, hi = self.quantile(p), self.quantile(p + level)
        t, f = (np.concatenate([scan[k] for scan in self.scans]) for k in (2, 3))
        margin = 1e-4 * min(hi - lo, self.spread)
        inside, outside = f[(lo + margin < t) & (t < hi - margin)], f[(t < lo - margin) | (t > hi + margin)]
        broken = any(b < a for (_, b), (a, _) in pairwise(self.stretches))
        if broken or hi - lo == INF or outside.max(initial=-INF) > inside.min(initial=INF) - 1e-9:
            raise Unsure("the region of highest density is not one interval, or is not unique")
        return lo, hi

    @cached_property
    def summit(self):
        """The greatest log joint, the points that reach it, and the interval on which it is reached, if any."""
        if self.integer:
            points = self.integers(self.lo, self.hi)[0] if self.stretches else np.array([])
            heights = at(self.f, points)
        else:
            points, heights = list(self.modes), list(at(self.f, np.array(self.modes)))
            for anchor, sign, reach in (half for stretch in self.stretches for half in halves(*stretch)):
                near = self.span(anchor, reach)[0]
                if anchor in (0, 1) and self.power(self.f, anchor, sign, near) < -1e-3:
                    raise NoAnswer("it is unbounded")
                points.append(anchor)
                heights.append(at(self.f, anchor, sign * math.exp(near)))
            points, heights = np.array(points), np.array(heights)
        top = heights.max(initial=-INF)
        if top == -INF:
            raise NoAnswer("the data are impossible")
        limits = [f[k] for a, b, _, f in self.scans for k, end in ((0, a), (-1, b)) if abs(end) == INF]
        if max(limits, default=-INF) > top - 1e-7:
            raise NoAnswer("the supremum is at infinity")
        noise = 1e-11 + 1e-14 * abs(top)
        points = points[heights > top - noise]
        if self.integer:
            return top, points, (points[0], points[-1]) if len(points) > 2 else None
        flat = [(a, b, np.ptp(f)) for a, b, _, f in self.scans if f.min() > top - noise and b - a > 1e-6 * abs(a)]
        if any(rise > 2e-15 * (10 + abs(top)) for *_, rise in flat) or any(p[1] < q[0] for p, q in pairwise(flat)):
            raise Unsure("the top is only nearly flat, or is flat in two places")
        return top, points, (flat[0][0], flat[-1][1]) if flat else None

    def is_summit(self, t):
        """Whether floats cannot tell the height at t from the greatest."""
        top = self.summit[0]
        inside = any(a <= t <= b for a, b in self.stretches) and not (self.integer and t % 1)
        return inside and at(self.f, t) > top - 2e-15 * (10 + abs(top))
