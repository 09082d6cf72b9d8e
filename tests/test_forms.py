"""Components, blocks and forms of vectors, and order statistics, against NumPy and SciPy."""

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import symbayes as sb

RNG = np.random.default_rng(7)


def definite(size):
    a = RNG.normal(size=(size, size))
    return a @ a.T + np.eye(size)


M, S, A, X = RNG.normal(size=5), definite(5), RNG.normal(size=(5, 5)), RNG.normal(size=(7, 3))
NORMAL = sb.Model.parse("vector m[d]; matrix A[d, d]; x ~ MultivariateNormal(m, cov=S)")
LINE = sb.Model.parse("matrix X[n, k]; vector b[k]; vector c[k]; y ~ MultivariateNormal(X*b, cov=v*eye(n))")
FIT = {"X": X, "b": [1.0, -2.0, 0.5], "v": 1.7}
RSS = "((y - X*inv(X'*X)*X'*y)'*(y - X*inv(X'*X)*X'*y))"


def close(derivation, expected, **values):
    assert derivation.report and derivation.latex() and derivation.result is not None
    assert derivation.evaluate(values) == pytest.approx(expected)


def test_one_block_given_another_has_the_ratio_of_the_densities():
    x = RNG.normal(size=5)
    ratio = stats.multivariate_normal(M, S).pdf(x) / stats.multivariate_normal(M[2:], S[2:, 2:]).pdf(x[2:])
    close(NORMAL.distribution("x[1..k]", given=["x[k + 1..d]"]), ratio, m=M, S=S, x=x, k=2, u=x[:2])


def test_a_component_given_a_linear_equation():
    h = np.array([1, 1, 0, 0, 0])
    close(NORMAL.mean("x[3]", given=["x[1] + x[2] == t"]), M[2] + S[2] @ h * (2 - M @ h) / (h @ S @ h), m=M, S=S, t=2)


def test_the_variance_of_a_quadratic_form_whose_matrix_is_not_symmetric():
    b = (A + A.T) / 2
    close(NORMAL.variance("x'*A*x"), 2 * np.trace(b @ S @ b @ S) + 4 * M @ b @ S @ b @ M, m=M, S=S, A=A)


@pytest.mark.parametrize(
    ("g", "law"),
    [
        (f"{RSS}/v", stats.chi2(4)),
        (f"c'*(inv(X'*X)*X'*y - b)/sqrt({RSS}/(n - k)*c'*inv(X'*X)*c)", stats.t(4)),
        (f"(y - X*b)'*X*inv(X'*X)*X'*(y - X*b)/k/({RSS}/(n - k))", stats.f(3, 4)),
    ],
)
def test_the_statistics_of_a_linear_model(g, law):
    found = LINE.distribution(g)
    close(found, law.pdf(0.8), **found.usable(FIT | {"c": [1, 2, -1], "u": 0.8}))


@pytest.mark.parametrize("g", ["y'*y", "y'*X*X'*y", f"y[1]/sqrt({RSS})"])
def test_a_form_that_is_not_central_idempotent_and_independent_gets_no_family(g):
    with pytest.raises(sb.NoClosedForm):
        LINE.distribution(g)


def test_least_squares_over_repeated_samples():
    cov, estimate = 1.7 * np.linalg.inv(X.T @ X), LINE.mle("b")
    close(LINE.variance(estimate), cov, **FIT)
    close(LINE.mse(estimate, "b"), np.trace(cov), **FIT)
    close(LINE.bias(estimate, "b"), np.zeros(3), **FIT)


def test_the_information_about_a_vector_and_a_number():
    expected = np.block([[X.T @ X / 1.7, np.zeros((3, 1))], [np.zeros((1, 3)), np.array([[7 / (2 * 1.7**2)]])]])
    assert LINE.fisher("b", "v").evaluate(FIT) == pytest.approx(expected)


def test_the_information_of_a_logistic_regression():
    model = sb.Model.parse("vector x[i][p]; vector b[p]; y[i] ~ Bernoulli(expit(x[i]'*b)) for i in 1..n")
    p = special.expit(X @ FIT["b"])
    close(model.fisher("b"), X.T * p * (1 - p) @ X, x=X, b=FIT["b"])


def test_the_interval_for_a_coefficient():
    model = sb.Model.parse(
        "matrix X[n, k]; vector b[k]; v ~ Proportional(1/v, 0, oo); b ~ Flat(); y ~ MultivariateNormal(X*b, cov=v*eye(n))"
    )
    b, (rss,), *_ = np.linalg.lstsq(X, y := RNG.normal(size=7), rcond=None)
    law = stats.t(4, b[1], np.sqrt(rss / 4 * np.linalg.inv(X.T @ X)[1, 1]))
    close(model.interval("b[2]"), law.interval(0.95), X=X, y=y)


def test_the_moments_of_the_other_families():
    a = np.array([1.5, 2.0, 0.7])
    counts = sb.Model.parse("vector a[K]; p ~ Dirichlet(a); x ~ Multinomial(n, p)")
    close(counts.variance("p", given=[]), stats.dirichlet(a).cov(), a=a)
    close(counts.variance("x", given=["p"]), stats.multinomial(6, a / a.sum()).cov(), p=a / a.sum(), n=6)
    close(counts.variance("x", given=[]), stats.dirichlet_multinomial(a, 6).cov(), a=a, n=6)
    wishart = sb.Model.parse("matrix V[d, d]; W ~ Wishart(n, scale=V)")
    close(wishart.variance("W[i, j]"), stats.wishart(8, S).var()[0, 2], V=S, n=8, i=1, j=3)
    close(sb.entropy(wishart), stats.wishart(8, S).entropy(), V=S, n=8)


def test_a_normal_matrix_and_its_transposed_map():
    model = sb.Model.parse("matrix M[n, p]; matrix B[n, q]; X ~ MatrixNormal(M, rowcov=U, colcov=V)")
    u, v, b, at = definite(7), definite(3), RNG.normal(size=(7, 2)), RNG.normal(size=(3, 2))
    close(model.distribution("X'*B"), stats.matrix_normal(X.T @ b, v, b.T @ u @ b).pdf(at), M=X, U=u, V=v, B=b, u=at)


def test_the_kalman_filter_ends_with_its_gain():
    step = sb.Model.parse("""
        vector m[d]; matrix A[d, d]; matrix H[k, d]
        x0 ~ MultivariateNormal(m, cov=P); x ~ MultivariateNormal(A*x0, cov=Q); z ~ MultivariateNormal(H*x, cov=R)
    """).filter()
    q, r, h, z, x = definite(5), definite(2), RNG.normal(size=(2, 5)), RNG.normal(size=2), RNG.normal(size=5)
    before = np.linalg.inv(A @ S @ A.T + q)
    cov = np.linalg.inv(before + h.T @ np.linalg.solve(r, h))
    law = stats.multivariate_normal(cov @ (before @ A @ M + h.T @ np.linalg.solve(r, z)), cov)
    close(step, law.pdf(x), m=M, P=S, A=A, Q=q, R=r, H=h, z=z, x=x)
    assert "(I − KH)" in step.text() and "APAᵀ" in step.text()


def test_sympys_own_entries_and_slices():
    m, cov, x = sp.MatrixSymbol("m", 5, 1), sp.MatrixSymbol("S", 5, 5), sp.MatrixSymbol("x", 5, 1)
    found = sb.Model({x: sb.MultivariateNormal(m, cov=cov)}).covariance(x[:2, :], x[4, 0])
    assert np.ravel(found.result.subs(cov, sp.Matrix(S)).doit().as_explicit()).astype(float) == pytest.approx(S[:2, 4])


@pytest.mark.parametrize("g", ["x[0]", "x[1, 2]", "x[3..2]", "x[d + 1]"])
def test_an_index_outside_a_vector_is_refused(g):
    with pytest.raises(sb.ModelError):
        NORMAL.mean(g)


def test_order_statistics():
    uniform = sb.Model.parse("x[i] ~ Uniform(0, 1) for i in 1..n")
    close(uniform.distribution("order(x, k)"), stats.beta(3, 5).pdf(0.4), n=7, k=3, u=0.4)
    close(uniform.covariance("order(x, j)", "order(x, k)"), 2 * 3 / (8**2 * 9), n=7, j=2, k=5)
    die = sb.Model.parse("x[i] ~ DiscreteUniform(1, 6) for i in 1..3")
    middle = np.sort(np.indices((6, 6, 6)).reshape(3, -1) + 1, axis=0)[1]
    close(die.distribution("order(x, 2)"), np.mean(middle == 2), u=2)


def test_a_pooled_t_statistic():
    model = sb.Model.parse("x[i] ~ Normal(a, var=v) for i in 1..n; y[j] ~ Normal(a, var=v) for j in 1..m")
    pooled = "(sum((x[i] - x_bar)^2 for i in 1..n) + sum((y[j] - y_bar)^2 for j in 1..m))/(n + m - 2)"
    close(model.distribution(f"(x_bar - y_bar)/sqrt({pooled}*(1/n + 1/m))"), stats.t(7).pdf(1.2), n=4, m=5, u=1.2)


def test_ranks_that_are_related_stay_apart():
    uniform = sb.Model.parse("x[i] ~ Uniform(0, 1) for i in 1..n")
    assert uniform.mean("order(x, k + 1) - order(x, k)").evaluate(n=5, k=2) == pytest.approx(1 / 6)


def test_sums_over_components():
    close(NORMAL.mean("sum(x[j]^2 + 2*x[j] for j in 1..d)"), np.trace(S) + M @ M + 2 * M.sum(), m=M, S=S)
    with pytest.raises(sb.NoClosedForm):
        NORMAL.mean("sum(exp(x[j]) for j in 1..d)")
    with pytest.raises(sb.ModelError, match="declare w as a vector"):
        NORMAL.mean("x", given=["A*x == w"])


def test_events_in_two_dice():
    dice = sb.Model.parse("x ~ DiscreteUniform(1, 6); y ~ DiscreteUniform(1, 6)")
    x, y = np.indices((6, 6)) + 1
    close(dice.probability("x > y"), np.mean(x > y))
    close(dice.mean("max(x, y)", given=["x + y >= 8"]), np.maximum(x, y)[x + y >= 8].mean())
    close(sb.Model.parse("x ~ Bernoulli(p)").probability("abs(x) > u"), 0.3, p=0.3, u=0)


def test_a_quantile_keeps_clear_of_the_conditions_letters():
    found = sb.Model.parse("x ~ Exponential(rate=1)").quantile("x", "p", given=["x < c"])
    close(found, stats.truncexpon(2).ppf(0.3), c=2, p=0.3)


def test_a_whole_vector_given_a_linear_equation():
    close(NORMAL.mean("x", given=["x[2] == t"]), M + S[1] * (3 - M[1]) / S[1, 1], m=M, S=S, t=3)
    close(NORMAL.variance("x", given=["x[2] == t"]), S - np.outer(S[1], S[1]) / S[1, 1], m=M, S=S, t=3)


def test_a_mode_keeps_a_strict_condition_on_a_count():
    with pytest.raises(sb.NoClosedForm) as stuck:
        sb.Model.parse("x ~ Binomial(7, 1/4)").mode("x", given=["x^2 > c"])
    assert stuck.value.evaluate(c=16) == 5


def test_a_form_of_counts_keeps_its_ties():
    counts = sb.Model.parse("vector m[3]; x ~ Multinomial(n, m)")
    with pytest.raises(sb.NoClosedForm) as stuck:
        counts.probability("x'*x > u")
    with pytest.raises(sb.NoClosedForm) as below:
        counts.probability("x'*x <= u")
    tie = stats.multinomial.pmf([4, 4, 4], 12, [0.2, 0.3, 0.5])
    assert stuck.value.evaluate(m=[0.2, 0.3, 0.5], n=12, u=48) == pytest.approx(1 - tie)
    assert below.value.evaluate(m=[0.2, 0.3, 0.5], n=12, u=48) == pytest.approx(tie)
