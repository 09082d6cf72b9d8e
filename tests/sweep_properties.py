"""Families x expressions x the questions of docs/distributions.md, against sweep_properties_oracle.py.

python tests/sweep_properties.py --values 3000 --seed 0 [--only SUBSTRING]
"""

import argparse
import itertools
import math
import random
import re
import time
import warnings
from collections import namedtuple
from functools import cache, partial

import numpy as np
import sweep_properties_oracle as r
from scipy import stats
from sweep import EVENTS, FAULTS, Value, attempt, by_evaluate, close, judge, summarised, used, written
from sweep_oracle import INF, NoAnswer, Unsure

import symbayes as sb

MOMENTS = ["mean", "variance", "skewness"]
SHAPES = ["probability", "distribution", "cdf", "quantile", "mode", "entropy"]
ALL = [*MOMENTS, *SHAPES, "mgf", "covariance"]

# A family has SciPy's law at (a, b), settings of (a, b), and perhaps the law of a sum of n and of a ratio of two.
Family = namedtuple("Family", "text law settings sum ratio", defaults=[None, None])
PLACES = [(0, 1), (-2, 3), (1, 0.4), (100, 0.1), (0, 1000)]
# fmt: off
FAMILIES = [
    *2 * [Family("Normal(a, sd=b)", stats.norm, PLACES, lambda a, b, n: stats.norm(n * a, b * n**0.5))],
    *2 * [Family("Gamma(a, rate=b)", lambda a, b: stats.gamma(a, 0, 1 / b), [(1, 1.5), (3, 2.5), (0.5, 0.001), (0.1, 7), (2, 1000), (500, 4)],
                 lambda a, b, n: stats.gamma(n * a, 0, 1 / b), lambda a, b: stats.betaprime(a, a))],
    Family("Exponential(rate=a)", lambda a, b: stats.expon(0, 1 / a), [(1, 0), (2.5, 0), (0.001, 0), (1000, 0)],
           lambda a, b, n: stats.gamma(n, 0, 1 / a), lambda a, b: stats.betaprime(1, 1)),
    Family("ChiSquared(a)", lambda a, b: stats.chi2(a), [(1, 0), (2, 0), (7, 0), (300, 0)],
           lambda a, b, n: stats.chi2(n * a), lambda a, b: stats.f(a, a)),
    Family("LogNormal(a, sd=b)", lambda a, b: stats.lognorm(b, 0, math.exp(a)), [(0, 0.5), (-3, 2), (2, 0.01)],
           ratio=lambda a, b: stats.lognorm(b * 2**0.5)),
    Family("HalfNormal(sd=a)", lambda a, b: stats.halfnorm(0, a), [(2, 0), (0.01, 0), (1000, 0)], ratio=lambda a, b: stats.halfcauchy(0, 1)),
    *2 * [Family("Uniform(a, b)", lambda a, b: stats.uniform(a, b - a), [(0, 1), (-1, 2), (-3, 3), (-7, -5), (100, 101), (0, 1000)])],
    Family("Beta(a, b)", stats.beta, [(1, 1), (2, 3), (0.5, 0.5), (1, 0.3), (1, 4), (200, 100)]),
    Family("BetaPrime(a, b)", stats.betaprime, [(1, 1), (2, 3), (0.5, 2), (3, 4.5)]),
    Family("InverseGamma(a, b)", lambda a, b: stats.invgamma(a, 0, b), [(1, 1), (2, 0.001), (3, 2), (5, 1000)]),
    Family("StudentT(a, loc=b, scale=2)", lambda a, b: stats.t(a, b, 2), [(1, 0), (2, 1), (3, 0), (4.5, -3), (30, 50)]),
    Family("Cauchy(a, b)", stats.cauchy, PLACES, lambda a, b, n: stats.cauchy(n * a, n * b)),
    Family("Laplace(a, b)", stats.laplace, PLACES),
    Family("Logistic(a, b)", stats.logistic, PLACES),
    Family("Gumbel(a, b)", stats.gumbel_r, PLACES),
    Family("Pareto(shape=a, minimum=b)", lambda a, b: stats.pareto(a, 0, b), [(1, 1), (4, 0.5), (0.5, 0.001), (2, 100), (3, 2)]),
    Family("Weibull(shape=a, scale=b)", lambda a, b: stats.weibull_min(a, 0, b), [(2, 1.5), (0.5, 1), (1, 100), (4, 0.01)]),
    Family("Rayleigh(a)", lambda a, b: stats.rayleigh(0, a), [(1, 0), (50, 0), (0.01, 0)]),
    Family("InverseGaussian(a, b)", lambda a, b: stats.invgauss(a / b, 0, b), [(1, 1), (5, 0.1), (0.5, 40)],
           lambda a, b, n: stats.invgauss(a / b / n, 0, n * n * b)),
    Family("F(a, b)", stats.f, [(1, 1), (2, 4), (5, 7), (10, 2)]),
    Family("Triangular(a, b, 4)", lambda a, b: stats.triang((b - a) / (4 - a), a, 4 - a), [(0, 1), (-4, 0), (-2, 3.5), (1, 2)]),
    Family("HalfCauchy(a)", lambda a, b: stats.halfcauchy(0, a), [(1, 0), (25, 0)]),
    Family("Lomax(shape=a, scale=b)", lambda a, b: stats.lomax(a, 0, b), [(1, 1), (2, 5), (3.5, 0.01)]),
    Family("Bernoulli(a)", lambda a, b: stats.bernoulli(a), [(0.5, 0), (0.2, 0), (0.999, 0)]),
    *2 * [Family("Binomial(b, a)", lambda a, b: stats.binom(b, a), [(0.5, 1), (0.3, 20), (0.5, 5), (0.99, 300), (0.001, 10)])],
    *2 * [Family("Poisson(a)", lambda a, b: stats.poisson(a), [(1, 0), (3, 0), (4.5, 0), (0.01, 0), (200, 0)])],
    Family("Geometric(a, start=1)", lambda a, b: stats.geom(a), [(0.5, 0), (0.02, 0), (0.97, 0)]),
    Family("NegativeBinomial(b, a)", lambda a, b: stats.nbinom(b, a), [(0.5, 3), (0.05, 0.5), (0.9, 1), (0.7, 40)]),
    Family("BetaBinomial(7, a, b)", lambda a, b: stats.betabinom(7, a, b), [(1, 1), (2, 3), (0.5, 0.5), (0.2, 40)]),
    Family("Hypergeometric(population=20, successes=a, draws=b)", lambda a, b: stats.hypergeom(20, a, b), [(7, 5), (15, 12), (1, 19)]),
    Family("DiscreteUniform(a, b)", lambda a, b: stats.randint(a, b + 1), [(1, 6), (3, 4), (-3, 5), (0, 200), (-2, 2)]),
]
VECTORS = {
    "MultivariateNormal(m, cov=S)": [[0, 0, 0], [1, -2, 0.5], [1000, 0, -3]],
    "MultivariateT(n, m, scale=S)": [[0, 0, 0], [1, -2, 0.5]],
    "Dirichlet(m)": [[1, 1, 1], [2, 3, 4], [0.5, 0.3, 1], [200, 1, 50]],
    "Multinomial(n, m)": [[0.2, 0.3, 0.5], [0.5, 0.25, 0.25], [0.98, 0.01, 0.01]],
}
SCATTERS = [np.eye(3).tolist(), [[2, 1, 0], [1, 2, -1], [0, -1, 3]], [[1, 0.999, 0], [0.999, 1, 0], [0, 0, 0.001]]]
W, A = [1, -2, 3], [[1, 2, 0], [0, -1, 1], [3, 0, 2]]
FORMS = {"x[1]": [1, 0, 0], "x[3]": [0, 0, 1], "x[1] + x[3]": [1, 0, 1], "x[1] - x[2]": [1, -1, 0], "w'*x": W,
         "x'*x": np.eye(3), "x'*A*x": A, "x[1]*x[3]": [[0, 0, 1], [0, 0, 0], [0, 0, 0]]}
# fmt: on

# A case is one value: model, question, arguments, `given=`, numbers, and the reference's answer at a grade.
Case = namedtuple("Case", "text question arguments given values answer")


def short(x):
    return float(f"{x:.6g}")


def place(law, g, rng):
    """A short decimal in the bulk, in a tail or beyond it; an atom if it is whole."""
    u, low, high = law.places(g, [rng.choice([0.2, 0.5, 0.8, 1e-4, 1 - 1e-4]), 0.1, 0.9])
    if rng.random() < 0.15:
        u += rng.choice([-3, 3]) * (high - low)
    if not abs(u) < 1e15:
        raise Unsure("it overflows")
    return (
        int(u) if u % 1 == 0 and len(getattr(law, "atoms", ())) else short(u + 0.0137 * min(high - low, abs(u)) or 0.3)
    )


def properties(text, expression, values, laws, g, questions, rng, given=None):
    """A case for each question about g, under a law that is made for each grade."""
    laws = cache(laws)

    def answer(question, asked, grade):
        law = laws(grade)
        if isinstance(law, r.Law) and question not in MOMENTS and 0 in law.atoms and np.isinf(g.to(0.0)):
            raise Unsure("it is not defined at an atom")
        return getattr(law, question)(g, *asked)

    for question in questions:
        arguments, point = (expression,), {}
        if question in ("probability", "distribution", "cdf"):
            try:
                point = {"u": place(laws(0), g, rng)}
            except (NoAnswer, Unsure):
                point = {"u": 2}
        if question == "probability":
            arguments = (f"{expression} > u",)
        elif question == "mgf":
            point = {"t": rng.choice([-1.3, -0.07, 0.0003, 0.11, 0.9])}
        elif question == "covariance":
            arguments = (expression, "x")
        elif question == "quantile":
            arguments = (expression, rng.choice([0.5, 0.5, 0.05, 0.9, 0.999]))

        asked = arguments[1:] if question == "quantile" else point.values()
        yield Case(text, question, arguments, given, values | point, partial(answer, question, asked))


def compound(kind, family, a, b, rng):
    """The text of a family that is made from this one, its numbers, and its law."""
    frozen = family.law(a, b)
    base, values = partial(r.from_scipy, frozen), {"a": a, "b": b}
    if kind == "plain":
        return family.text, values, base
    if kind == "Point":
        text = f"Mixture([p, 1 - p], [Point(1), {family.text}])"
        return (
            text,
            values | {"p": 0.3},
            lambda grade: r.mixture(0.3, r.Law(atoms=[1], logs=[0], grade=grade), base(grade)),
        )
    if kind == "Mixture":
        other, p = rng.choice(family.settings), rng.choice([0.3, 0.02])
        text = f"Mixture([p, 1 - p], [{family.text}, {written(family.text, dict(zip('ab', other)))}])"
        return text, values | {"p": p}, lambda grade: r.mixture(p, base(grade), r.from_scipy(family.law(*other), grade))
    lo, hi = map(short, frozen.ppf(rng.choice([(0.2, 0.7), (0.01, 0.45), (0.9, 0.9999)])))
    hi += lo == hi
    lo, hi, bounds = (
        (lo, INF, "lower=l")
        if "lower" in kind
        else (-INF, hi, "upper=h")
        if "upper" in kind
        else (lo, hi, "lower=l, upper=h")
    )
    text, values = f"{kind.split()[0]}({family.text}, {bounds})", values | used(bounds, {"l": lo, "h": hi})
    if kind.startswith("Censored"):
        return text, values, lambda grade: r.censored(base(grade), lo, hi)
    return text, values, lambda grade: base(grade).within([(lo, hi)], closed=True)


def one_variable(rng):
    family, questions = rng.choice(FAMILIES), rng.sample(ALL, 3)
    kinds = [f"{kind} {side}" for kind in ("Truncated", "Censored") for side in ("lower", "upper", "both")]
    kind = rng.choice(["plain"] * 12 + ["Mixture", "Mixture", "Point", *kinds])
    positive = all(family.law(*setting).support()[0] >= 0 for setting in family.settings)
    expression = rng.choice(["x", "x", *(g for g in r.MAPS if positive or g != "log(x)")])
    event = rng.choice([None] * 8 + list(EVENTS))
    for a, b in rng.sample(family.settings, 2):
        text, values, whole = compound(kind, family, a, b, rng)
        laws, given = whole, None
        if event:
            try:
                c, d = sorted(place(whole(0), r.SAME, rng) for _ in "cd")
            except (NoAnswer, Unsure):
                continue
            c, d = (
                (short(c * c), d) if event == "t^2 > c" else (c, short(abs(d - c)) or 1) if "abs" in event else (c, d)
            )
            given, values = [re.sub(r"\bt\b", "x", event)], values | used(event, {"c": c, "d": d})
            ranges = np.round(EVENTS[event](c, d), 14 - math.ceil(math.log10(abs(c) + abs(d) or 1))).tolist()
            laws = partial(lambda whole, ranges, grade: whole(grade).within(ranges), whole, ranges)
        yield from properties(f"x ~ {text}", expression, values, laws, r.MAPS[expression], questions, rng, given)


STATISTICS = ["x_bar", "sum(x[i] for i in 1..n)", "x[1] + x[2]", "x[1]/x[2]", "max(x[i] for i in 1..n)", "min(x[i] for i in 1..n)", "order(x, 2)"]  # fmt: skip


def statistic(name, family, a, b, n, grade):
    """The law of a statistic; for `x_bar`, of the sum."""
    frozen = family.law(a, b)
    member = r.from_scipy(frozen, grade)
    if name == "x[1]/x[2]":
        return r.from_scipy(family.ratio(a, b), grade)
    if k := {"max": n, "min": 1, "ord": 2}.get(name[:3]):
        return r.order_statistic(member, frozen, k, n)
    n = 2 if name == "x[1] + x[2]" else n
    if not member.stretches:
        return r.convolution(member, n)
    if family.sum:
        return r.from_scipy(family.sum(a, b, n), grade)
    return r.Sum(member, frozen, n)


def sample(rng):
    name = rng.choice(STATISTICS)
    family = rng.choice([family for family in FAMILIES if family.ratio or name != "x[1]/x[2]"])
    known = hasattr(family.law(*family.settings[0]), "pmf") or family.sum
    allowed = MOMENTS + SHAPES if known or name in STATISTICS[3:] else MOMENTS + ["cdf"] * (name == "x[1] + x[2]")
    questions, text = rng.sample(allowed, 3), f"x[i] ~ {family.text} for i in 1..n; assume n >= 2"
    for a, b in rng.sample(family.settings, 2):
        n = rng.choice([2, 4, 5] if name == "x_bar" else [2, 3, 5])
        g = r.Map(lambda x, n=n: x / n, *r.affine(0, 1 / n)[1:]) if name == "x_bar" else r.SAME
        laws = partial(statistic, name, family, a, b, n)
        yield from properties(text, name, {"a": a, "b": b, "n": n}, laws, g, questions, rng)


def estimator(rng):
    family = rng.choice([family for family in FAMILIES if not re.match("Hyper|Discrete", family.text)])
    name, text = rng.choice(STATISTICS[:1] * 3 + STATISTICS[4:]), f"x[i] ~ {family.text} for i in 1..n; assume n >= 2"
    of, loss = rng.choice(["a", "a", "a^2"]), rng.choice(["abs(d - a)", "(d - a)^2/(1 + a^2)"])

    def answer(question, a, b, n, grade):
        target, slope = (a, 1) if of == "a" or question == "risk" else (a * a, 2 * a)
        if question == "cramer_rao":
            return slope**2 / (n * r.information(family.law, a, b, grade)), 0
        law, g = statistic(name, family, a, b, n, grade), r.affine(0, 1 / n) if name == "x_bar" else r.SAME
        mean, size = law.mean(g)
        if question == "bias":
            return mean - target, size + abs(target)
        if question == "risk" and "abs" in loss:
            if isinstance(law, r.Sum):
                raise Unsure("the law of the sum is not known")
            return law.moment(g, target)[1], 0
        return (law.variance(g)[0] + (mean - target) ** 2) / (1 + a * a if question == "risk" else 1), 0

    asked = {"bias": (name, of), "mse": (name, of), "risk": (name, loss), "cramer_rao": (of,)}
    for a, b in rng.sample(family.settings, 2):
        n = rng.choice([2, 3, 5])
        for question, arguments in asked.items():
            yield Case(text, question, arguments, None, {"a": a, "b": b, "n": n}, partial(answer, question, a, b, n))


def form(kind, weights, m, S, n, c, grade):
    """The law of a form of a vector, given x[2] == c unless c is None. Only moments may be asked of a cubature."""
    m, S = np.array(m, float), np.array(S, float)
    if kind.startswith("Multivariate") and weights.ndim == 1:
        if c is not None:
            stretch = (n + (c - m[1]) ** 2 / S[1, 1]) / (n + 1) if kind == "MultivariateT" else 1
            m, S, n = m + S[1] * (c - m[1]) / S[1, 1], stretch * (S - np.outer(S[1], S[1]) / S[1, 1]), n + 1
        centre, scale = weights @ m, np.sqrt(weights @ S @ weights)
        return r.from_scipy(stats.t(n, centre, scale) if kind == "MultivariateT" else stats.norm(centre, scale), grade)
    if kind == "Dirichlet" and weights.ndim == 1 and set(weights) == {0, 1}:
        return r.from_scipy(stats.beta(weights @ m, (1 - weights) @ m), grade)
    x, masses = r.cubature(kind, m, S, n, grade)
    values = x @ weights if weights.ndim == 1 else np.einsum("ij,jk,ik->i", x, weights, x)
    return r.Law(atoms=values, logs=np.log(masses * (c is None or x[:, 1] == c)), grade=grade)


def vector(rng):
    family = rng.choice(list(VECTORS))
    kind = family.split("(")[0]
    expression = rng.choice(list(FORMS)[: 5 if kind == "MultivariateT" else None])
    weights = np.array(FORMS[expression])
    whole = kind == "Multinomial" or (weights.ndim == 1 and (kind != "Dirichlet" or set(weights) == {0, 1}))
    questions = rng.sample(ALL[:-1] if whole else MOMENTS, 3)
    given = ["x[2] == c"] if whole and kind != "Dirichlet" and rng.random() < 0.4 else None
    text = (
        "vector m[3]; "
        + "vector w[3]; " * ("w" in expression)
        + "matrix A[3, 3]; " * ("A" in expression)
        + f"x ~ {family}"
    )
    for m in rng.sample(VECTORS[family], 2):
        S, n, c = rng.choice(SCATTERS), rng.choice([1, 2, 5, 12]), rng.choice([0, 1, 3]) if given else None
        values = {"m": m, "S": S, "n": n, "c": c, "w": W, "A": A}
        yield from properties(
            text, expression, values, partial(form, kind, weights, m, S, n, c), r.SAME, questions, rng, given
        )


def agreed(case):
    """What both grades answer: (None, reason) where there is no answer."""
    found = []
    for grade in (0, 1):
        try:
            found.append(case.answer(grade))
        except NoAnswer as reason:
            found.append((None, str(reason)))
    (first, _), (want, scale) = found
    if first is None and want is None:
        return None, scale
    if first is None or want is None:
        raise Unsure("the grades disagree")
    one, other = (first[0], want[0]) if case.question == "mode" else (first, want)
    if not (np.all(np.abs(other) < 1e290) and scale < INF and close(one, other, 2e-7, scale)):
        raise Unsure("the grades disagree, or it overflows")
    return want, scale


def derive(text, question, arguments, given):
    return getattr(sb.Model.parse(text), question)(*arguments, **{"given": list(given)} if given else {})


def evaluate(derived, values):
    """Without the numbers on which the result says that it does not depend."""
    try:
        return by_evaluate(derived, values)
    except sb.ModelError as error:
        spare = re.match(r"this result has no symbol `(\w+)`", str(error))
        if not spare or spare[1] not in values:
            raise
        return evaluate(derived, {name: value for name, value in values.items() if name != spare[1]})


def verdict(got, want, scale, question):
    if question == "mode" and want is not None:
        numbers = isinstance(got, int | float | tuple)
        want = next((one for one in want if numbers and close(got, one, 1e-4, scale)), want[0])
    return judge(got, want, scale, question, r.Law)


def one_model(seed, index, only=""):
    """The values of one model: three or four questions, each at two settings."""
    rng, derivations = random.Random(f"{seed} {index}"), {}
    literal = rng.random() < 0.35
    for case in rng.choices([one_variable, sample, estimator, vector], [11, 4, 2, 3])[0](rng):
        text, question, arguments, given, values, _ = case
        if literal and question in ALL:  # numbers in the model, in place of symbols
            numbers = {name: v for name, v in values.items() if name in "ablhp"}
            text = written(text, numbers)
        call = f"{question}({', '.join(map(repr, arguments))}{f', given={given}' if given else ''})"
        label = f"{seed}:{index} {text} | {call}"
        values = used(f"{text} {arguments} {given} u t", values)
        if only not in label:
            yield None
            continue
        try:
            want, scale = agreed(case)
        except Unsure as reason:
            yield Value("unsure", 0, f"{label} | {values} | {reason}")
            continue
        start = time.process_time()
        if label not in derivations:
            derivations[label] = attempt(derive, text, question, arguments, given)
        got = derivations[label]
        if isinstance(got, sb.NoClosedForm) or not isinstance(got, BaseException):
            got = attempt(evaluate, got, values)
        line = f"{label} | {values} | got {got!r:.200} | want {f'none ({scale})' if want is None else want!s:.100}"
        yield Value(verdict(got, want, scale, question), time.process_time() - start, line)


def sweep(values, seed=0, only=""):
    for index in itertools.count():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = list(itertools.islice(one_model(seed, index, only), values))
        yield from filter(None, found)
        values -= len(found)
        if values <= 0:
            return


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--values", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a substring of 'seed:index model | question'")
    options = parser.parse_args()
    found = []
    try:
        for value in sweep(options.values, options.seed, options.only):
            found.append(value)
            if value.outcome in (*FAULTS, "missed"):
                print(value.outcome, value.line, flush=True)
    except KeyboardInterrupt:
        print("\nStopped early")
    counts = summarised(found)
    return int(any(counts[outcome] for outcome in FAULTS))


if __name__ == "__main__":
    raise SystemExit(main())
