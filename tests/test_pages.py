"""What a page shows: the step that the lesson is about, and an ending as in a book."""

import math
import re

import pytest
from cases import ANSWERED, BETA, CASES, NORMAL, POISSON, unchecked

import symbayes as sb
from symbayes.documents import request
from symbayes.render.boxes import width
from symbayes.render.breaking import fit
from symbayes.render.compose import Composer
from symbayes.render.glyphs import row
from symbayes.render.layout import Layout
from symbayes.render.notation import Notation
from symbayes.render.page import Display
from symbayes.render.style import DETAILS, Style

PRECISIONS = "mu ~ Normal(m, precision=p); x[i] ~ Normal(mu, precision=q) for i in 1..n"
VECTORS = "vector mu[d], x[i][d]; matrix S[d, d]; x[i] ~ MultivariateNormal(mu, cov=S) for i in 1..n"
SHOWN = [
    (NORMAL, "posterior", ["expand the squares", "Read off", "complete the square", "= w x̄ + (1 − w) m"]),
    ("x[i] ~ Gamma(a, rate=r) for i in 1..n", "mle(r)", ["ℓ′(r) = 0", "na/r = nx̄", "r̂ = a/x̄"]),
    (VECTORS, "mle(mu, S)", ["∇_μ", "∇_S", "nS = Q"]),
    ("x ~ Poisson(l)", "mean(x)", ["put k = x − 1", "exponential series"]),
    ("x ~ Normal(mu, sd=s)", "variance(x)", ["substitute z = (x − μ)/s", "integrate by parts"]),
    (POISSON, "mean", ["aₙ = a + nx̄", "= aₙ/bₙ", "weighted average"]),
    (PRECISIONS, "mean(exp(mu))", ["1/(2(p + nq))"]),
    ("x[i] ~ Rayleigh(s) for i in 1..n", "expansion(s)", ["the second derivative = −4n/"]),
    ("x ~ Binomial(n, sin(t)^2); t ~ Uniform(0, pi/2)", "posterior", ["sin^(2x) t"]),
    ("x ~ InverseGaussian(m, lambda)", "variance(x)", ["= m³/λ"]),
    (BETA, "mse(mean(p), p)", ["variance plus squared bias"]),
    ("N ~ Poisson(l); x ~ Binomial(N, p)", "marginal", ["x ∼ Poisson(lp)"]),
]


def derived(model, question):
    (derivation,) = request.answers(sb.Model.parse(model), question)
    return derivation


def in_order(pieces, text):
    return re.search(".*".join(map(re.escape, pieces)), " ".join(text.split()))


@pytest.mark.parametrize("model, question, pieces", SHOWN)
def test_the_lines_that_a_book_has(model, question, pieces):
    assert in_order(pieces, derived(model, question).text())


def test_each_level_of_detail_opens_more():
    billiard = sb.Model.parse("p ~ Uniform(0, 1); x ~ Binomial(n, p)").marginal()
    assert "Beta integral" in billiard.text(detail="slide") and "factorials" not in billiard.text(detail="slide")
    lengths = [len(sb.Model.parse(POISSON).mean().text(detail=detail)) for detail in DETAILS]
    assert lengths == sorted(set(lengths))


def test_an_example_shows_its_data_and_does_the_arithmetic():
    text = sb.Model.parse(POISSON).posterior().worked(x=[2, 0, 5], a=3, b=1).text()
    assert in_order(["x = (2, 0, 5)", "Gamma(10, rate 4)"], text)


def test_an_ending_is_checked():
    mean = sb.Model.parse(BETA).mean()
    assert in_order(
        ["▶", "= m + (x − n m)/(a + b + n)"], mean.ending("m + (x - n*m)/(a + b + n)", m="a/(a + b)").text()
    )
    for form, names, said in [
        ("(a + x)/(a + b + n + 1)", {}, "is not this result"),
        ("(a + x)/k", {}, "`k` is not on the page"),
        ("(a + x)/b", {"b": "a + b + n"}, "another meaning"),
    ]:
        with pytest.raises(sb.ModelError, match=said):
            mean.ending(form, **names)


@pytest.mark.parametrize(
    "options",
    [{"symbols": {"q": "r"}}, {"names": {"Gamma": "Ga"}}, {"parts": "predictive"}, {"label": "a"}, {"overlays": True}],
)
def test_an_option_with_no_effect_is_an_error(options):
    posterior = sb.Model.parse(BETA).posterior()
    with pytest.raises(sb.ModelError, match="no effect"):
        posterior.markdown(**options)
    assert "parts" in options or posterior.markdown(style=options) == posterior.markdown()


def test_a_courses_notation():
    course = {"names": {"Gamma": "Ga"}, "sums": "sum", "symbols": {"x_new": r"\tilde{x}"}}
    page = sb.Model.parse(POISSON).predictive().latex(style=course)
    assert r"\operatorname{Ga}" in page and r"\tilde{x}" in page
    assert "Gamma}" not in page and r"\bar" not in page and "new" not in page


@pytest.mark.parametrize("name", ANSWERED[::3])
def test_every_page_at_every_detail_and_width(name):
    derivation = unchecked(name)
    for detail, length in zip(DETAILS, ("6cm", "9cm", "25cm", "12cm")):
        notation = Notation(style := Style(detail=detail, width=length))
        blocks = derivation.blocks(Composer(Layout(notation)), True)
        for line in (line for b in blocks if isinstance(b, Display) for line in fit(b, style.ems, False).lines):
            assert width(row(line.left, line.right, line.boxed)) <= style.ems
        looks = [*notation.looks.values(), *notation.letters.values()]
        assert len(set(looks)) == len(looks), "a symbol has two meanings"
    assert not re.search(UNCOMPUTED, derivation.text()), CASES[name]


UNCOMPUTED = r"(?:[=(] ?)\d+ [+−·] \d+(?:[)\n]|  | [+−])|\^\(\d+ [+−] \d+|\b1 · |\^1\b|\d\.\d+\^\(\d/\d\)"


def test_contours_enclose_what_they_say():
    model = sb.Model.parse("a ~ Normal(0, sd=1); b ~ Normal(0, sd=2); x ~ Normal(a, sd=1); y ~ Normal(b, sd=2)")
    (axes,) = sb.plot_joint(model, "a", "b", x=0, y=0).axes
    shares = [float(label.get_text().strip("%")) / 100 for label in axes.get_legend().get_texts()]
    reaches = [lines.get_paths()[0].vertices[:, 0].max() for lines in axes.collections]
    assert [1 - math.exp(-(r**2)) for r in reaches] == pytest.approx(shares, abs=0.003)


def test_several_results_share_a_plot():
    coin = sb.Model.parse(BETA)
    (axes,) = sb.plot({"mean": coin.mean(), "MLE": coin.mle()}, "x", 1, 9, n=10, a=2, b=2).axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["mean", "MLE"]
    assert [line.get_ydata()[0] for line in axes.lines] == pytest.approx([3 / 14, 0.1])


def test_a_notebook_shows_mathematics():
    model = sb.Model.parse(BETA)
    for shown in (model, model.posterior(), model.posterior().distribution, model.gibbs()):
        assert r"\operatorname{Beta}" in shown._repr_markdown_()
