"""Derived algorithms, against log joints written by hand, numerical maximisation and exact sums."""

import ast
import itertools
import pickle

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import symbayes as sb
from symbayes.algebra.build import add, mul
from symbayes.algebra.constants import HALF, ONE
from symbayes.algorithms import algorithm, arrays, emit
from symbayes.probability import field, kernels

MIXTURE = """w ~ Dirichlet(alpha*ones(K)); z[i] ~ Categorical(w) for i in 1..n
lam[k] ~ Gamma(a, rate=b) for k in 1..K; y[i] ~ Poisson(lam[z[i]]) for i in 1..n"""
COUNTS = {"y": [0, 1, 7, 9], "K": 2, "alpha": 1.5, "a": 2.0, "b": 0.5}
GROUPS = """mu ~ Normal(0, sd=1); tau ~ Gamma(3, rate=2); u[j] ~ Normal(mu, precision=tau) for j in 1..J
y[j, i] ~ Normal(u[j], sd=1) for j in 1..J, i in 1..n[j]"""
CHAIN = """A[k] ~ Dirichlet(2*ones(K)) for k in 1..K; p[k] ~ Beta(2, 3) for k in 1..K; z[1] ~ Categorical(ones(K)/K)
z[t] ~ Categorical(A[z[t - 1]]) for t in 2..T; y[t] ~ Binomial(3, p[z[t]]) for t in 1..T"""
PROBIT = """b ~ Normal(0, sd=1); u[i] ~ Normal(b*x[i], sd=1) for i in 1..n
y[i] ~ Bernoulli(1 if u[i] > 0 else 0) for i in 1..n"""
LOGIT = "s ~ HalfNormal(sd=1); b ~ Normal(0, sd=s); y[i] ~ Bernoulli(1/(1 + exp(-b*x[i]))) for i in 1..n"
NORMALS = "vector w[K]; z[i] ~ Categorical(w) for i in 1..n; y[i] ~ Normal(mu[z[i]], var=v[z[i]]) for i in 1..n"
X = np.array([-1.0, 0.5, 2.0])


def model(text):
    return sb.Model.parse(text)


def log_evidence(z, y, alpha, a, b, K):
    """Of the Poisson mixture, with the labels."""
    n, s = np.bincount(z, minlength=K), np.bincount(z, y, K)
    weights = special.gammaln(alpha + n).sum() - special.gammaln(K * alpha + n.sum())
    rates = (special.gammaln(a + s) - (a + s) * np.log(b + n)).sum() - special.gammaln(np.add(y, 1)).sum()
    return weights + rates + special.gammaln(K * alpha) + K * (a * np.log(b) - special.gammaln([a, alpha]).sum())


def test_a_collapsed_conditional_is_a_ratio_of_evidences():
    found = model(MIXTURE).conditional("z[i]", collapse=["w", "lam"])
    logs = [log_evidence([0, 0, k, 1], **COUNTS) for k in (0, 1)]
    assert found.evaluate(COUNTS, z=[1, 1, 2, 2], i=3) == pytest.approx(special.softmax(logs)[1])


def test_the_collapsed_sampler_matches_an_exact_sum():
    labels = np.array(list(itertools.product((0, 1), repeat=4)))
    chances = special.softmax([log_evidence(z, **COUNTS) for z in labels])
    z = model(MIXTURE).gibbs(collapse=["w", "lam"]).run(COUNTS, seed=1, draws=3000, chains=1, warmup=50)["z"][0]
    assert np.mean(z[:, 1] == z[:, 2]) == pytest.approx(chances @ (labels[:, 1] == labels[:, 2]), abs=0.03)


def prior_of_chain(rng):
    A, z = rng.dirichlet([2, 2], 2), [rng.integers(2)]
    for _ in range(3):
        z.append(rng.choice(2, p=A[z[-1]]))
    return {"A": A, "p": rng.beta(2, 3, 2), "z": np.add(z, 1)}


def prior_of_groups(rng):
    mu, tau = rng.normal(), rng.gamma(3, 1 / 2)
    return {"mu": mu, "tau": tau, "u": rng.normal(mu, tau**-0.5, 3)}


# A model, its constants, a draw from its prior, its data given that, and what to compare.
GEWEKE = {
    "ragged": (
        GROUPS, {"n": np.array([2, 0, 1]), "J": 3}, prior_of_groups, lambda rng, s: rng.normal(s["u"][[0, 0, 2]]),
        lambda s, y: [s["tau"], s["mu"] ** 2, s["u"][0] * y[0], s["u"][1] * s["mu"], (s["u"][2] - y[2]) ** 2],
    ),
    "chain": (
        CHAIN, {"K": 2, "T": 4}, prior_of_chain, lambda rng, s: rng.binomial(3, s["p"][s["z"] - 1]),
        lambda s, y: [s["A"][s["z"][0] - 1, s["z"][1] - 1], s["z"][2] == s["z"][3], s["p"][s["z"][3] - 1] * y[3]],
    ),
    "threshold": (
        PROBIT, {"x": X, "n": 3}, lambda rng: {"b": (b := rng.normal()), "u": rng.normal(b * X)},
        lambda rng, s: (s["u"] > 0) * 1, lambda s, y: [s["b"] ** 2, s["b"] * s["u"][2], s["u"][0] ** 2],
    ),
    "slice": (
        LOGIT, {"x": X, "n": 3}, lambda rng: {"s": (s := abs(rng.normal())), "b": rng.normal(0, s)},
        lambda rng, s: rng.binomial(1, special.expit(s["b"] * X)), lambda s, y: [s["s"], abs(s["b"]), s["b"] * y[2]],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", GEWEKE)
def test_gewekes_joint_test(name):
    """Sweeps of the stand-alone code leave the joint distribution of the unknowns and the data as it is."""
    text, constants, prior, data, figures = GEWEKE[name]
    exec(model(text).gibbs().code(), names := {})
    wanted = names["gibbs"].__code__.co_varnames[1 : names["gibbs"].__code__.co_argcount]
    rng, changes = np.random.default_rng(1), []
    for _ in range(700):
        state = prior(rng)
        before = figures(state, y := data(rng, state))
        for _ in range(2):
            given = {"y": y, **constants, **state}
            state = next(names["gibbs"](rng, **{key: given[key] for key in wanted}))
            after, y = figures(state, y), data(rng, state)
        changes.append(np.subtract(after, before, dtype=float))
    assert np.all(np.std(changes, axis=0) > 0.05)
    assert np.all(np.abs(stats.ttest_1samp(changes, 0).statistic) < 3.5)


def test_powers_and_shifts_are_drawn_exactly():
    sampler = model(
        "s ~ Flat(0, oo); N ~ Poisson(4); y[i] ~ Normal(0, sd=s) for i in 1..n; x ~ Binomial(N, 1/4)"
    ).gibbs()
    draws = sampler.run({"y": [1, -2, 1, 3, 0, 1, 2], "x": 2}, seed=1, draws=2000, warmup=0)
    assert "slice" not in sampler.code()
    assert np.mean(draws["s"] ** -2) == pytest.approx(3 / 10, rel=0.03)
    assert draws["N"].mean() == pytest.approx(2 + 3, rel=0.03)


def test_em_reaches_the_maximum_of_the_likelihood():
    y = np.random.default_rng(0).normal([0] * 30 + [4] * 20, [1] * 30 + [0.5] * 20)

    def loss(t):
        return -np.log(stats.norm.pdf(y[:, None], t[1:3], np.sqrt(t[3:])) @ [t[0], 1 - t[0]]).sum()

    fit = model(NORMALS).em("w", "mu", "v").run({"y": y, "K": 2}, seed=1)
    best = optimize.minimize(loss, [0.6, 0, 4, 1, 0.3], method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-10})
    assert np.sort(fit["mu"]) == pytest.approx(best.x[1:3], abs=1e-4)
    assert fit.log_likelihood[-1] == pytest.approx(-best.fun) and fit.converged


def test_m_steps_that_need_one_another_are_solved_together():
    step = model("y[i] ~ Normal(a + b*x[i], sd=s) for i in 1..n").em("a", "b", "s^2").step
    found = step({"x": X + 3, "y": [1, 2, 5], "a": 0, "b": 0, "s": 1})
    (b, a), (squares,), *_ = np.polyfit(X + 3, [1, 2, 5], 1, full=True)
    assert [found["a"], found["b"], found["s^2"]] == pytest.approx([a, b, squares / 3])


def test_the_elbo_is_the_evidence_where_the_factors_are_exact():
    text = "lam[k] ~ Gamma(a, rate=b) for k in 1..K; y[i] ~ Poisson(lam[g[i]]) for i in 1..n"
    fit = model(text).variational().run({"y": [1, 4, 2], "g": [1, 2, 1], "a": 2, "b": 1})

    def evidence(y):
        return integrate.quad(lambda t: stats.gamma.pdf(t, 2) * stats.poisson.pmf(y, t).prod(), 0, np.inf)[0]

    assert fit.elbo[-1] == pytest.approx(np.log(evidence([1, 2]) * evidence([4])))
    assert fit.mean("lam") == pytest.approx([5 / 3, 3]) and fit.variance("lam") == pytest.approx([5 / 9, 1.5])


def test_the_elbo_rises_to_just_below_one_mode_of_the_evidence():
    fit = model(MIXTURE).variational().run(COUNTS, seed=1)
    whole = special.logsumexp([log_evidence(z, **COUNTS) for z in itertools.product((0, 1), repeat=4)]) - np.log(2)
    assert np.diff(fit.elbo).min() > -1e-10 and whole - 0.5 < fit.elbo[-1] < whole
    assert fit.probabilities("z").sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("ask", [sb.Model.gibbs, sb.Model.variational, lambda m: m.em("mu", "tau")])
def test_a_corrupted_update_is_caught(monkeypatch, ask):
    total = kernels.Member.total
    monkeypatch.setattr(kernels.Member, "total", lambda *args: mul(HALF, total(*args)))
    with pytest.raises(sb.CheckFailed):
        ask(model(GROUPS))


def test_a_corrupted_average_is_caught(monkeypatch):
    variance = field.Field.variance
    monkeypatch.setattr(field.Field, "variance", lambda *args: add(variance(*args), ONE))
    with pytest.raises(sb.CheckFailed, match="average log density"):
        model(GROUPS).variational()


def test_corrupted_code_is_caught(monkeypatch):
    scattered = emit._scattered
    monkeypatch.setattr(emit, "_scattered", lambda *args: arrays.joined("+", scattered(*args), arrays.Code("1")))
    with pytest.raises(sb.CheckFailed, match="the code for"):
        model(GROUPS).gibbs().code()


def test_the_users_names_do_not_reach_the_code():
    sampler = model("np ~ Gamma(range, rate=λ); rng[i] ~ Poisson(np*exec[i]) for i in 1..n").gibbs()
    called = {n.func.id for n in ast.walk(ast.parse(sampler.code())) if isinstance(getattr(n, "func", 0), ast.Name)}
    draws = sampler.run({"rng": [3, 5], "exec": [1, 2], "range": 2, "λ": 1}, seed=1)
    assert called == {"draw_gamma"} and draws["np"].mean() == pytest.approx(10 / 4, rel=0.03)


@pytest.mark.parametrize(
    ("data", "start", "error", "message"),
    [
        ({"y": [0, 0.1, 0.2, 9]}, {"mu": [0, 9], "v": [1, 0.1]}, sb.DoesNotExist, "collapsed"),
        ({"y": [0, 0.1, 0.2, 0.7, 0.7, 0.7]}, {"mu": [0, 0.7], "v": [0.1, 0.001]}, sb.DoesNotExist, "collapsed"),
        ({"y": [0, 0.1, 0.2]}, {"mu": [0, 900], "v": [1, 1], "w": [0.5, 0.5]}, sb.DoesNotExist, "component 2 .* empty"),
        ({"y": [0, 1], "mu": [0, 1]}, {}, sb.ModelError, "goes in `start`"),
        ({"y": [0, 1]}, {"mu": [0, 1, 2]}, sb.ModelError, "shapes do not fit"),
        ({"y": [0, 1]}, {"v": [1, -1]}, sb.ModelError, "break the condition"),
        ({}, {}, sb.ModelError, "give a value for y"),
    ],
)
def test_runs_that_cannot_be_done(data, start, error, message):
    with pytest.raises(error, match=message):
        model(NORMALS).em("w", "mu", "v").run(data | {"K": 2}, start, seed=1)


def test_an_interrupted_run_returns_its_draws(monkeypatch):
    def interrupted(steps, **_):
        yield from range(30)
        raise KeyboardInterrupt

    monkeypatch.setattr(algorithm, "tqdm", interrupted)
    with pytest.warns(RuntimeWarning, match="interrupted"):
        assert model(MIXTURE).gibbs().run(COUNTS, warmup=10, keep=["lam"])["lam"].shape == (4, 20, 2)


def test_an_algorithm_is_a_mapping_and_a_page():
    sampler = pickle.loads(pickle.dumps(model(CHAIN).gibbs()))
    assert set(sampler) == {"A", "p", "z[1]", "z"} and sampler["p"].distribution.name == "Beta" and sampler.report
    for kind in ("article", "beamer", "markdown", "html"):
        assert "Start from any possible values" in sb.Document().add(sampler).render(kind)[0]


def test_the_older_questions_on_groups():
    text, data = (
        "u[j] ~ Normal(m, sd=2) for j in 1..J; y[i] ~ Normal(u[g[i]], sd=1) for i in 1..n",
        {"y": X, "g": [1, 2, 1]},
    )
    cov = np.eye(3) + 4 * np.equal.outer(data["g"], data["g"])
    weights = np.linalg.solve(cov, np.ones(3))
    assert model(text).marginal().evaluate(data, m=1, J=2) == pytest.approx(
        stats.multivariate_normal.pdf(X - 1, cov=cov)
    )
    assert model(text).mle("m").evaluate(data, J=2) == pytest.approx(weights @ X / weights.sum())
    assert model(text).variance("u[j]").evaluate(data, J=2, j=1) == pytest.approx(1 / (2 + 1 / 4))
    with pytest.raises(sb.NoClosedForm, match="labels or lags"):
        model(text).predictive()


def test_what_has_no_algorithm_is_refused():
    with pytest.raises(sb.NoClosedForm, match="the average of"):
        model(LOGIT).variational()
    with pytest.raises(sb.ModelError, match="choose from"):
        model(MIXTURE).em("z")


def test_the_command_line(run, tmp_path):
    (tmp_path / "y.csv").write_text("y,z\n0,1\n1,1\n7,2\n9,2\n")
    given = ["run", MIXTURE, "gibbs", "--data", "y.csv", "--set", "K=2", "alpha=1", "a=2", "b=1"]
    status, said = run(*given, "--draws", "5", "--chains", "2", "-o", "draws.csv")
    lines = (tmp_path / "draws.csv").read_text().splitlines()
    assert status == 0 and "R-hat" in said and len(lines) == 11 and lines[0].startswith("chain,draw,w[1],w[2],lam[1]")
    assert run(*given, "--tolerance", "1")[0] == 2


def test_the_data_bound_each_member():
    text = "t[j] ~ Pareto(shape=3, minimum=1) for j in 1..J; y[i] ~ Uniform(0, t[g[i]]) for i in 1..n"
    draws = model(text).gibbs().run({"y": [4, 2, 0.5], "g": [1, 1, 2]}, seed=1, draws=2000, warmup=0)["t"]
    assert draws.mean((0, 1)) == pytest.approx([stats.pareto.mean(5, scale=4), stats.pareto.mean(4)], rel=0.02)
    text = "p ~ Beta(3, 3); N[i] ~ Poisson(4) for i in 1..n; y[i, j] ~ Binomial(N[i], p) for i in 1..n, j in 1..J"
    draws = model(text).gibbs().run({"y": [[2, 3], [0, 7]]}, seed=1, draws=100, warmup=10)["N"]
    assert draws.min((0, 1)).tolist() == [3, 7]


def test_a_slice_step_reaches_large_scales():
    sampler = model("u ~ Cauchy(0, scale=s); y ~ Normal(u, sd=s)").gibbs()
    draws = sampler.run({"y": 5e8, "s": 1e8}, seed=1, draws=1500, chains=1, warmup=100)["u"]
    grid = np.linspace(-5, 15, 2001)
    assert draws.mean() / 1e8 == pytest.approx(
        np.average(grid, weights=stats.norm.pdf(grid, 5) / (1 + grid**2)), abs=0.3
    )


def test_labels_follow_the_values_that_a_run_starts_from():
    fit = model(MIXTURE).variational()
    assert all(np.diff(fit.run(COUNTS, {"lam": [9, 1]}, seed).mean("lam")) < 0 for seed in range(5))
    assert np.isfinite(fit.run(COUNTS | {"y": [1, 1]}, seed=1).elbo).all()


def test_a_chain_of_one_and_what_the_code_hands_over():
    text = (
        "x[1] ~ Normal(0, sd=1); x[t] ~ Normal(x[t - 1], sd=1) for t in 2..T; y[t] ~ Normal(x[t], sd=1) for t in 1..T"
    )
    assert model(text).variational().run({"y": [1]}).mean("x") == pytest.approx([0.5])
    exec(model(text).gibbs().code(), names := {})
    first, second = itertools.islice(names["gibbs"](np.random.default_rng(0), T=3, x=np.zeros(3, int), y=X), 2)
    assert np.all(first["x"] != second["x"])


def test_a_group_with_no_data_has_no_estimate():
    with pytest.raises(sb.DoesNotExist, match="no `g` is 2"):
        model("y[i] ~ Poisson(lam[g[i]]) for i in 1..n").em("lam").run({"y": [1, 2], "g": [1, 3]})


def test_a_lost_bound_is_caught(monkeypatch):
    monkeypatch.setattr(kernels, "_tightest", lambda ends, *_: ends[0])
    with pytest.raises(sb.CheckFailed, match="the range of"):
        model(PROBIT).conditional("u[i]")


def test_the_older_questions_on_a_change_point():
    text = """c ~ DiscreteUniform(1, n); e ~ Gamma(2, rate=1); l ~ Gamma(2, rate=1)
    y[i] ~ Poisson(e if i <= c else l) for i in 1..n"""
    y, k = np.array([1, 0, 2, 7, 9]), np.arange(1, 6)
    shapes, rates = 2 + np.array([y.cumsum(), y.sum() - y.cumsum()]), 1 + np.array([k, 5 - k])
    chances = special.softmax((special.gammaln(shapes) - shapes * np.log(rates)).sum(axis=0))
    assert model(text).posterior("c").evaluate(y=y, c=3) == pytest.approx(chances[2])
    assert model(text).mean("e").evaluate(y=y) == pytest.approx(chances @ (shapes[0] / rates[0]))


def test_the_mle_of_one_group():
    found = model("y[i] ~ Normal(m[g[i]], sd=1) for i in 1..n").mle("m[j]")
    assert found.evaluate(y=[1, 2, 4], g=[1, 3, 3], j=3) == 3
    with pytest.raises(sb.SymbayesError):
        found.evaluate(y=[1, 2, 4], g=[1, 3, 3], j=2)


def test_a_model_shows_as_mathematics():
    assert r"\operatorname{Dirichlet}" in model(MIXTURE)._repr_markdown_()


def test_a_change_point_before_the_data_and_after():
    change = model("c ~ DiscreteUniform(1, n); y[i] ~ Poisson(1 if i <= c else 5) for i in 1..n")
    assert change.mean("y[i]", given=[]).evaluate(n=3, i=2) == pytest.approx(np.mean([5, 1, 1]))
    assert change.mean("y[i]", given=["c"]).evaluate(n=3, i=2, c=1) == pytest.approx(5)


def test_the_next_observation_comes_after_the_change():
    text = "c ~ DiscreteUniform(1, n); l ~ Gamma(6, rate=1); y[i] ~ Poisson(1 if i <= c else l) for i in 1..n"
    y, k = np.array([1, 0, 7]), np.arange(1, 4)
    shapes, rates = 6 + y.sum() - y.cumsum(), 4 - k
    chances = special.softmax(special.gammaln(shapes) - shapes * np.log(rates) - k)
    with pytest.raises(sb.NoClosedForm) as stuck:
        model(text).predictive()
    assert stuck.value.evaluate(y=y, y_new=1) == pytest.approx(
        chances @ stats.nbinom.pmf(1, shapes, rates / (1 + rates))
    )
