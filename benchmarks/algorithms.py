"""The time to derive and check an algorithm, and how a run's time and memory grow with the data."""

import time
import tracemalloc
import warnings

import numpy as np

import symbayes as sb

MIXTURE = """w ~ Dirichlet(ones(K)); z[i] ~ Categorical(w) for i in 1..n; tau[k] ~ Gamma(2, rate=1) for k in 1..K
mu[k] ~ Normal(0, sd=10) for k in 1..K; y[i] ~ Normal(mu[z[i]], precision=tau[z[i]]) for i in 1..n"""
EFFECTS = """mu ~ Normal(0, sd=10); tau ~ Gamma(2, rate=1); u[j] ~ Normal(mu, precision=tau) for j in 1..J
y[i] ~ Normal(u[g[i]], sd=1) for i in 1..n"""
TOPICS = """theta[d] ~ Dirichlet(ones(K)) for d in 1..D; phi[k] ~ Dirichlet(ones(V)) for k in 1..K
z[d, i] ~ Categorical(theta[d]) for d in 1..D, i in 1..n[d]
y[d, i] ~ Categorical(phi[z[d, i]]) for d in 1..D, i in 1..n[d]"""
CHAIN = """A[k] ~ Dirichlet(ones(K)) for k in 1..K; mu[k] ~ Normal(0, sd=10) for k in 1..K; z[1] ~ Categorical(ones(K)/K)
z[t] ~ Categorical(A[z[t - 1]]) for t in 2..T; y[t] ~ Normal(mu[z[t]], sd=1) for t in 1..T"""
RNG = np.random.default_rng(0)


def clusters(n):
    return {"y": RNG.normal(2 * RNG.integers(3, size=n)), "K": 3}


def groups(n):
    return {"y": RNG.normal(size=n), "g": 1 + np.arange(n) // 20}


def words(n):
    return {"y": RNG.integers(1, 201, (n // 50, 50)).tolist(), "K": 5, "V": 200}


SWEEPS, ITERATIONS = {"chains": 1, "draws": 1, "warmup": 19}, {"iterations": 20, "tolerance": 0}
CASES = {
    "mixture, Gibbs": (MIXTURE, sb.Model.gibbs, clusters, 50_000, SWEEPS),
    "mixture, EM": (MIXTURE, lambda model: model.em("w", "mu", "tau"), clusters, 50_000, ITERATIONS),
    "mixture, mean field": (MIXTURE, sb.Model.variational, clusters, 50_000, ITERATIONS),
    "random effects, Gibbs": (EFFECTS, sb.Model.gibbs, groups, 100_000, SWEEPS),
    "hidden Markov, Gibbs": (CHAIN, sb.Model.gibbs, clusters, 20_000, SWEEPS),
    "LDA, mean field": (TOPICS, sb.Model.variational, words, 10_000, ITERATIONS),
    "LDA, collapsed Gibbs": (TOPICS, lambda model: model.gibbs(collapse=["theta", "phi"]), words, 500, SWEEPS),
}


def cost(algorithm, data, options):
    start = time.process_time()
    algorithm.run(data, seed=1, **options)
    seconds = time.process_time() - start
    tracemalloc.start()
    algorithm.run(data, seed=1, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # twenty iterations do not converge
    sb.Model.parse(EFFECTS).gibbs().code()  # for the imports
    print(f"{'':24}{'derive':>8}{'n':>8}{'20 iterations':>15}{'at 10 n: time':>15}{'memory':>8}")
    for name, (text, ask, data, n, options) in CASES.items():
        start = time.process_time()
        algorithm = ask(sb.Model.parse(text))
        algorithm.code()
        derived = time.process_time() - start
        _, small, large = (cost(algorithm, data(size), options) for size in (n, n, 10 * n))
        print(f"{name:24}{derived:7.2f}s{n:8}{small[0]:14.3f}s{large[0] / small[0]:14.1f}×{large[1] / small[1]:7.1f}×")
