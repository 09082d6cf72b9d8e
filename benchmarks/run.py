"""Ratios of times, each within one run: python benchmarks/run.py [questions] [start] [numbers] [growth]."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats
from sympy.core.cache import clear_cache

import symbayes as sb

ROOT = Path(__file__).parent.parent
NORMAL = "mu ~ Normal(m, sd=s); x[i] ~ Normal(mu, sd=sigma) for i in 1..n"


def seconds(work, repeats=5):
    """The best of several runs, each from an empty cache."""
    times = []
    for _ in range(repeats):
        clear_cache()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(what, ours, theirs, repeats=5):
    a, b = seconds(ours, repeats), seconds(theirs, repeats)
    print(f"{what:58}{a * 1e3:9.1f} ms /{b * 1e3:9.1f} ms = {a / b:.2f}")


def python(*arguments):
    return lambda: subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True)


def questions():
    cases = [case for case in json.loads((ROOT / "tests/data/questions.json").read_text()) if "raises" not in case]
    for check in (False, True):

        def ask(case, check=check):
            return getattr(sb.Model.parse(case["model"]), case["ask"])(*case["args"], check=check).result

        times = [1e3 * seconds(lambda case=case: ask(case), 2) for case in cases]
        print(f"check={check}: median {statistics.median(times):.1f} ms, p95 {np.percentile(times, 95):.1f} ms")


def start():
    derive = python("-m", "symbayes", "derive", "p ~ Uniform(0, 1); x ~ Binomial(n, p)", "marginal")
    compare("derive / import sympy, numpy", derive, python("-c", "import sympy, numpy"))


def numbers():
    chance = np.random.default_rng(0)
    p, x = chance.uniform(size=10**6), chance.normal(size=10**6)
    beta = sb.Model.parse("p ~ Beta(a, b); x ~ Binomial(n, p)").posterior().lambdify()
    gamma = sb.Model.parse("t ~ Gamma(a, rate=b); x ~ Poisson(t)").posterior().lambdify()
    normal = sb.Model.parse(NORMAL).posterior().lambdify()
    compare("beta density / scipy.stats", lambda: beta(p, a=2, b=3, n=10, x=4), lambda: stats.beta.pdf(p, 6, 9))
    compare("gamma density / scipy.stats", lambda: gamma(p, a=2, b=3, x=4), lambda: stats.gamma.pdf(p, 6, scale=0.25))
    compare("normal density / scipy.stats", lambda: normal(x, m=0, s=1, sigma=1, x=[2]), lambda: stats.norm.pdf(x, 1))
    mle, mean = sb.Model.parse(NORMAL).mle("mu", "sigma"), sb.Model.parse(NORMAL).mean()
    compare("MLE of mean and sd / NumPy", lambda: mle.evaluate(x=x), lambda: (x.mean(), x.std()), 20)
    compare("posterior mean / NumPy", lambda: mean.evaluate(x=x, m=0, s=1, sigma=1), lambda: x.sum() / (x.size + 1), 20)
    design, y = chance.normal(size=(10**5, 20)), x[: 10**5]
    fit = sb.Model.parse("matrix X[n,k]; vector b[k]; b ~ Flat(); y ~ MultivariateNormal(X*b, cov=eye(n))").mean()
    compare("regression / lstsq", lambda: fit.evaluate(X=design, y=y), lambda: np.linalg.lstsq(design, y, rcond=None))


def growth():
    def unknowns(count):
        text = "\n".join(f"p{k} ~ Beta(a, b); x{k} ~ Binomial(n, p{k})" for k in range(count))
        return lambda: sb.Model.parse(text).posterior().result

    compare("20 unknowns / 2", unknowns(20), unknowns(2), 3)
    with tempfile.TemporaryDirectory() as folder:

        def fill(count):
            block = "% symbayes: mean\n% p ~ Beta({}, b); x ~ Binomial(n, p)\n% symbayes: end\n"
            (path := Path(folder, f"{count}.tex")).write_text("".join(map(block.format, range(1, count + 1))))
            return python("-m", "symbayes", "fill", path)

        def check(count):
            (pages := Path(folder, str(count))).mkdir()
            for k in range(count):
                (pages / f"{k}.md").write_text(
                    sb.Model.parse(f"p ~ Beta({k + 1}, b); x ~ Binomial(n, p)").mean().markdown()
                )
            return python("-m", "symbayes", "check", pages)

        compare("fill: 100 blocks / 10", fill(100), fill(10), 1)
        compare("check: 400 pages / 40", check(400), check(40), 1)


if __name__ == "__main__":
    for benchmark in (questions, start, numbers, growth):
        if benchmark.__name__ in sys.argv or len(sys.argv) == 1:
            benchmark()
