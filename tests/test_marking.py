"""Answers as students write them."""

import pytest

import symbayes as sb

COUNTS = sb.Model.parse("theta ~ Gamma(a, rate=b); y[i] ~ Poisson(theta) for i in 1..n")
NORMAL = sb.Model.parse("mu ~ Normal(m, sd=s); y[i] ~ Normal(mu, sd=sigma) for i in 1..n")
COIN = sb.Model.parse("p ~ Beta(a, b); x ~ Binomial(n, p)")
DATA = {"y": [2, 0, 5], "a": 2, "b": 1}
RESULTS = {
    "gamma": COUNTS.posterior,
    "mean": COUNTS.mean,
    "mle": COUNTS.mle,
    "normal": NORMAL.posterior,
    "beta": COIN.posterior,
    "worked gamma": lambda: COUNTS.posterior().worked(DATA),
    "worked mean": lambda: COUNTS.mean().worked(DATA),
    "worked normal": lambda: NORMAL.posterior().worked(y=[1, 3], m=0, s=1, sigma=1),
    "interval": lambda: COUNTS.interval().worked(DATA),
    "chance": lambda: COIN.probability("p > 1/2").worked(a=1, b=1, n=3, x=2),
}
RIGHT = {
    "gamma": [
        "θ | y ∼ Gamma(a + n*y_bar, b + n)",
        r"\theta \mid y \sim \mathrm{Ga}(a + \sum_{i=1}^n y_i, b + n)",
        r"$\theta|y \sim G(a+\sum y_i, b+n)$",
        "Gamma(shape=a + sum(y), scale=1/(b + n))",
        "∝ θ^(a+n*ȳ\u22121) * exp(-(b+n)*θ)",
    ],
    "mean": ["E[θ | y] = (a + nȳ)/(b + n)", r"= \frac{a+\sum y_i}{b+n} = \frac{a}{b+n}+\frac{n}{b+n}\bar y."],
    "mle": ["θ̂ = ȳ", r"\hat{\theta}_{MLE} = \frac{1}{n}\sum_{i=1}^n y_i"],
    "normal": [r"N\left(\frac{m/s^2+n\bar y/\sigma^2}{1/s^2+n/\sigma^2}, \frac{1}{1/s^2+n/\sigma^2}\right)"],
    "beta": ["Be(a+x, b+n-x)", r"\propto p^{a+x-1}(1-p)^{b+n-x-1}"],
    "worked gamma": ["θ|y ~ Ga(9, 4)", "θ|y ~ Γ(9, 4), θ > 0", "f(θ) ∝ θ⁸e^(-4θ)", r"\propto \theta^8 e^{-4\theta}"],
    "worked mean": ["9/4", "about 2.25", "2,25", "E[θ|y] ≈ 2.3", 2.25],
    "worked normal": ["N(1.33, 0.333)", "N(4/3, sd=0.58)"],
    "interval": ["(1.03, 3.94)", "1.03 < θ < 3.94", "[1.0, 3.941]", (1.03, 3.94)],
    "chance": ["68.75%", "P(p > 1/2 | x) = 0.69"],
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_answers_hold(name):
    result = RESULTS[name]()
    assert {claim: verdict for claim in RIGHT[name] if not (verdict := result.verify(claim))} == {}


@pytest.mark.parametrize(
    ("name", "claim", "reason"),
    [
        ("gamma", "Gamma(a + y_bar, b + n)", "`shape` differs"),
        ("gamma", "Normal(a, b)", "the family is not Normal"),
        ("gamma", r"\propto \theta^{a+n\bar y} e^{-(b+n)\theta}", ""),
        ("beta", "p^(a+x-1)*(1-p)^(b+n-x-1)", "only the normalising constant"),
        ("mean", r"\frac{a+n\bar y}{b+n} = \bar y", "formula 2 of the chain"),
        ("mle", "1/y_bar", "reciprocal"),
        ("worked mean", "2.24", ""),
        ("worked gamma", "Gamma(9, scale=4)", "`rate` differs"),
        ("worked normal", "N(1.35, 0.333)", "`mean` differs"),
        ("interval", "(1.03, 3.84)", "part 2"),
    ],
)
def test_wrong_answers_are_told_where(name, claim, reason):
    verdict = RESULTS[name]().verify(claim)
    assert verdict.status == "wrong" and reason in verdict.reason


def test_one_digit_decides_nothing():
    assert RESULTS["chance"]().verify("0.7").status == "unchecked"


@pytest.mark.parametrize(
    "claim, status",
    [
        (r"\propto \theta^{-6}, \theta > 4.5", "holds"),
        (r"5 \cdot 4.5^5/\theta^6 for \theta > 4.5", "holds"),
        (r"\propto t^{-6}", "holds"),
        (r"\propto \theta^{-6}, \theta > 3", "wrong"),
        (r"\propto \theta^{-6}, \theta < 4.5", "wrong"),
        ("pareto(5, 4.5)", "holds"),
    ],
)
def test_the_range_is_marked_too(claim, status):
    model = sb.Model.parse("theta ~ Pareto(shape=a, minimum=b); x[i] ~ Uniform(0, theta) for i in 1..n")
    assert model.posterior().worked(a=2, b=3, x=[1.2, 4.5, 2.2]).verify(claim).status == status


def test_an_interval_about_its_centre():
    interval = sb.Model.parse("mu ~ Normal(0, sd=2); x ~ Normal(mu, sd=2)").interval().worked(x=3)
    assert [interval.verify(f"1.5 ± 1.96*{sd}").status for sd in ("sqrt(2)", "2")] == ["holds", "wrong"]
