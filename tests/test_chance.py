"""Identities of probability, in notes and in `verify`; and the rules that decide on an alarm."""

import pytest
from test_check import versions

import symbayes as sb
from symbayes.notes import rules
from symbayes.notes.check import check_file

# Each is true, and false with what stands after the bar in «...».
IDENTITIES = [
    r"\operatorname{Var}(aX + b) = «a^2|a» \operatorname{Var}(X)",
    r"Var(X) = E[X^2] «-|+» E[X]^2",
    r"\mathbb{V}(X - Y) = \mathbb{V}(X) + \mathbb{V}(Y) - «2|» \mathrm{Cov}(X, Y)",
    r"Var(Y) = E[Var(Y \mid X)] «+|-» Var(E[Y \mid X])",
    r"P(A \cup B) = P(A) + P(B) «-|+» P(A \cap B)",
    r"P(A \mid B) P(B) = «|2» P(B \mid A) P(A)",
    r"P(X + b \le y) = P(X \le y «-|+» b)",
    r"H(X, Y) = H(X) «+|-» H(Y \mid X)",
    r"\sum_x f(x) p(x) = \sum_x f(x) \frac{«p(x)}{q(x)|q(x)}{p(x)»} q(x)",
    r"\log p(x) = E_{q(z)}[\log p(x, z) «-|+» \log q(z)] + KL(q(z) \| p(z \mid x))",
    r"E[X_1 + \dots + X_n] = «|2» \sum_{i=1}^n E[X_i]",
    r"\nabla_b (y - Xb)^T (y - Xb) = «-2|-» X^T (y - Xb)",
    r"\arg\max_t a \log t + b \log(1 - t) = \frac{a}{a + «b|2b»}",
]
IN_CONTEXT = [
    r"Let $X \sim \text{Poisson}(m)$. Then $E[X^2] = m^2 «+|-» m$.",
    r"If $T \sim \text{Gamma}(a, b)$ then $\operatorname{Var}(T) = «|2»a/b^2$.",
    r"$$p(t \mid y) \propto t^{a+y-1} (1-t)^{b+n-y-1}$$ so $t \mid y \sim \text{Beta}(a + y, b + n «-|+» y)$.",
    r"$$\frac{x}{t} - \frac{n-x}{1-t} = 0$$ gives $\hat t = x/«n|n^2»$.",
    r"The $X_i$ are iid, so $$v = Var(\frac1n \sum_{i=1}^n X_i) = \frac{1}{«n^2|n»} \sum_{i=1}^n Var(X_i)$$",
    r"For $a < 0$, $$Corr(aX, Y) = «-|»Corr(X, Y)$$",
    r"Let $X$ and $Y$ be independent. $$Var(X - Y) = Var(X) «+|-» Var(Y)$$",
    r"$$E[X]^2 «\le|\ge» E[X^2]$$",
    r"The interval is $20 \pm 2 \times 1.5 = (17, «23|32»)$.",
    r"$$S = \sum_{i=1}^m \sum_{j \ne i} u_i u_j = \Big(\sum_{i=1}^m u_i\Big)^2 «-|+» \sum_{i=1}^m u_i^2$$",
    r"\begin{align} T &= (a - b)^2 \\ \intertext{which, for $b > 0$, is} &= a^2 «-|+» 2ab + b^2 \end{align}",
]
NEITHER = [
    r"$$v = Var(X + Y) = Var(X) + Var(Y)$$",
    r"$$m = E[X + Y] = E[X]$$",
    r"$$q = P(X \ge 5) = 1 - P(X \le 5)$$",
    r"$$r = E[A X]^T = E[X]^T A$$",
    r"By symmetry, $$s = g(-x) + g(x) = 2 g(x)$$",
    r"$$c = Cov[N(s), N(s)] + Cov[N(s), N(t) - N(s)] = Var[N(s)]$$",
    r"$$q = P(N > j) = P(N \ge j + 1)$$",
    r"$$g = {E}(z^{\sum_{i=1}^n X_i}) = \prod_{i=1}^n {E}(z^{X_i})$$",
    r"$$w = E[Y_i^2] = E[Y_i]$$",
    r"For any variable, $$E[X^3] \ge E[X]^3$$",
    r"$$Var(X) \ge SD(X)$$",
    r"$$q = P(X > a) = 1 - P(X < a)$$",
    r"Suppose $X$ and $Y$ are not independent. $$E[XY] = E[X]E[Y]$$",
    r"Let $X$ and $Y$ be independent, and let $Z = X + Y$. $$E[XZ] = E[X]E[Z]$$",
    r"Let $X$ and $Y$ be independent. $$p(x, y|z) = p(x|z) p(y|z)$$",
    r"Let $Y = X^2$. $$E[X^2 Y] = E[X^2] E[Y]$$",
    r"Let $X \sim Gamma(a, b)$ with rate $b$. $$E[X] = ab$$",
    r"Let $X \sim N(0, s)$. $$Var(X) = s^2$$",
    r"The walk has $X[3] = X[2] + Z[3]$.",
    "In one case $g(t) = \\log t$.\n\nAnother example: $$g'(t) = 3t^2$$",
    r"Let $m = a + b$. Later, $m = a + b$.",
]


@pytest.fixture
def findings(tmp_path):
    def of(text):
        (path := tmp_path / "page.md").write_text(text, encoding="utf-8")
        return [finding for finding in check_file(path) if finding.relation not in "<>"]

    return of


@pytest.mark.parametrize("text", [*[f"$$v = {text}$$" for text in IDENTITIES], *IN_CONTEXT])
def test_a_slip_is_caught_and_its_correction_confirmed(text, findings):
    good, bad = (findings(version)[-1] for version in versions(text))
    assert (good.status, bad.status) == ("holds", "wrong")


@pytest.mark.parametrize("text", NEITHER)
def test_what_needs_a_premise_is_unchecked(text, findings):
    assert findings(text)[-1].status == "unchecked"


def test_an_alarm_shows_its_repair(findings):
    assert "`a^2` in place of `a`" in findings(r"$$Var(aX) = a Var(X)$$")[-1].message


@pytest.mark.parametrize("rule", [*rules.EXCUSES, *rules.FURTHER_EXCUSES], ids=lambda rule: rule.reason)
def test_each_excuse(rule, findings):
    assert findings(rule.example)[-1].reason == rule.reason


@pytest.mark.parametrize("rule", rules.GROUNDS, ids=lambda rule: rule.reason)
def test_each_ground(rule, findings, monkeypatch):
    monkeypatch.setattr(rules, "GROUNDS", [rule])
    assert findings(rule.example)[-1].status == "wrong"


@pytest.mark.parametrize("text", IDENTITIES)
def test_verify_reads_them_too(text):
    assert [sb.verify(version).status for version in versions(text)] == ["holds", "wrong"]


@pytest.mark.parametrize(
    "text, assume, status",
    [
        (r"E[XY] = E[X] E[Y]", None, "wrong"),
        (r"E[XY] = E[X] E[Y]", "independent", "holds"),
        (r"\operatorname{SD}(aX) = a \operatorname{SD}(X)", None, "wrong"),
        (r"\operatorname{Var}(X) = m", ["X ~ Poisson(m)", "m > 0"], "holds"),
        (r"\operatorname{E}[X^2] = m", ["X ~ Poisson(m)", "m > 0"], "wrong"),
        (r"E[(X - Y)^2] = 2 Var(X)", "iid", "holds"),
        (r"\operatorname{Var}(X) = m^2", "X ~ Exponential(scale=m)", "holds"),
        (r"E[X^2] = \mu^2 + \sigma^2", "X ~ Normal(mu, sigma^2)", "holds"),
        (r"\operatorname{E}[X] = ab", "X ~ Gamma(a, rate=b)", "wrong"),
        (r"E[1 - X] = \frac{b}{a + b}", "X ~ Beta(a, b)", "holds"),
        (r"\nabla_x x^\top A x = 2 A x", None, "wrong"),
        (r"E[X] \ge 0", None, "unchecked"),
        (r"2xy \le x^2 + y^2", None, "holds"),
        (r"\log x \ge x - 1", "x > 0", "wrong"),
        (r"E[X^2] \ge E[X]^2", None, "holds"),
    ],
)
def test_verify_with_assumptions_and_inequalities(text, assume, status):
    assert sb.verify(text, assume=assume).status == status


def test_a_chapter_finds_its_projects_macros(run, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "own.sty").write_text(r"\newcommand{\half}{\frac12}")
    (tmp_path / "main.tex").write_text("\\documentclass{book}\\usepackage{own}\\begin{document}\n\\input{parts/a}")
    (tmp_path / "_quarto.yml").write_text("include-in-header: own.sty")
    for name in ("parts/a.tex", "parts/b.qmd"):
        (tmp_path / name).write_text(r"$$\int_0^1 u^2 du = \half$$")
        assert "1 wrong" in run("check", name)[1]


def test_the_report_names_the_macro_that_would_help_most(run, tmp_path):
    (tmp_path / "a.md").write_text(r"$\half + 1 = 2$, $\half + 2 = 3$ and $\third + 1 = 2$")
    assert "3 could not be read; 2 stopped at `\\half`" in run("check", "a.md")[1]


def test_a_long_document_is_shared_out_and_nothing_is_lost(run, tmp_path):
    (tmp_path / "a.md").write_text("".join(f"{'Words. ' * 900}$${k} + 1 = {k + 1 + k % 2}$$\n\n" for k in range(12)))
    assert "6 hold, 6 wrong, 0 unchecked" in run("check", "a.md", "--jobs", "2")[1]
