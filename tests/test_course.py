"""Blocks that go on from one another, an author's own frames, and a sheet for each student."""

import csv
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cases import BETA, NORMAL, POISSON
from scipy import stats
from test_documents import overflows

import symbayes as sb

WEEK = Path(__file__).parent.parent / "derivations" / "week"


def block(question, model=""):
    return f"% symbayes: {question}\n" + f"% {model}\n" * bool(model) + "% symbayes: end\n"


def filled(run, *blocks, name="a.tex"):
    Path(name).write_text("".join(blocks), encoding="utf-8")
    status, said = run("fill", name)
    return status, said, Path(name).read_text(encoding="utf-8")


def deck(*frames):
    body = "".join(f"\\begin{{frame}}{{A title}}\n{frame}\\end{{frame}}\n" for frame in frames)
    return f"\\documentclass{{beamer}}\n\\begin{{document}}\n{body}\\end{{document}}\n"


def test_a_block_prints_only_what_is_new(run):
    *_, text = filled(run, block("posterior", POISSON), block("mean, variance"), block("mean --fresh"))
    first, second, third, _ = text.split("% symbayes: end")
    assert ["Bayes" in part for part in (first, second, third)] == [True, False, True]
    assert "a_n" in second and "a_n = " not in second and "Var" in second


def test_options_for_a_whole_file(run):
    *_, text = filled(run, "% symbayes: options --name Gamma=Ga\n", block("posterior --part posterior", POISSON))
    assert r"\operatorname{Ga}" in text and "Likelihood" not in text


@pytest.mark.parametrize("option", ["--symbol q=r", "--part predictive", "--overlays", "--digits 3", "--label a"])
def test_an_option_with_no_effect_names_its_line(run, option):
    status, said, text = filled(run, "Words\n", block(f"posterior {option}", BETA))
    assert status == 2 and "a.tex:2" in said and "generated" not in text


def test_a_kernel_is_a_result(run):
    status, said, text = filled(run, block("posterior", "t ~ Cauchy(0, 1); x[i] ~ Logistic(t, 1) for i in 1..n"))
    assert status == 0 and r"\boxed" in text and "closed form" not in said


@pytest.mark.tex
def test_a_block_fits_its_frame_or_the_author_is_told(run):
    frames = [block("posterior --overlays", BETA), block("posterior", POISSON)]
    status, said, text = filled(run, deck(*frames))
    assert status == 0 and "overflows" not in said and re.search(r"\\(onslide|uncover|visible|pause)", text)
    assert max(overflows(Path("a.tex").absolute()), default=0) <= 2
    assert "overflows by about" in filled(run, deck(block("predictive --detail full", NORMAL)))[1]


def test_the_week_is_current_and_its_labels_resolve(run):
    assert run("fill", "--check", WEEK / "notes.qmd", WEEK / "slides.tex")[0] == 0
    notes = (WEEK / "notes.qmd").read_text(encoding="utf-8")
    assert set() < set(re.findall(r"@(eq-[\w-]+)", notes)) <= set(re.findall(r"\$\$ \{#(eq-[\w-]+)\}", notes))


@pytest.mark.skipif(not shutil.which("pandoc"), reason="needs pandoc")
def test_the_week_goes_to_word(tmp_path):
    command = ["pandoc", "-f", "markdown", WEEK / "notes.qmd", "-o", tmp_path / "a.docx", "--fail-if-warnings"]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_each_key_matches_its_sheet(tmp_path):
    source = tmp_path / "s.md"
    source.write_text(
        f"For {{{{student}}}}\n\n<!-- symbayes: mean --draw n=4..6 a=1..5 --set b=2\n{POISSON} -->\n<!-- symbayes: end -->\n"
    )
    sb.write_sheets(source, ["one", "two", "=three"], tmp_path / "all", seed=3)
    rows, seen = list(csv.DictReader((tmp_path / "all" / "key.csv").open(encoding="utf-8"))), set()
    for row, name in zip(rows, ("one", "two", "three"), strict=True):
        sheet = (tmp_path / "all" / "sheets" / f"s-{name}.md").read_text(encoding="utf-8")
        a, x = int(re.search(r"a = (\d)", sheet)[1]), list(map(int, re.search(r"x = \((.*?)\)", sheet)[1].split(",")))
        assert float(row["answer"].split()[-1]) == pytest.approx((a + sum(x)) / (2 + len(x)), rel=1e-3)
        assert name in sheet and not re.search(r"boxed|symbayes|a_n|\\lambda = ", sheet)
        seen.add(tuple(x))
    assert len(seen) == 3 and rows[2]["student"] == "'=three"
    sb.write_sheets(source, ["two"], tmp_path / "late", seed=3)
    assert len({(tmp_path / folder / "sheets" / "s-two.md").read_bytes() for folder in ("all", "late")}) == 1


@pytest.mark.parametrize(
    "law, theirs",
    [
        ("Gamma(2.5, rate=3)", stats.gamma(2.5, scale=1 / 3)),
        ("InverseGamma(3, 2)", stats.invgamma(3, scale=2)),
        ("InverseGaussian(2, 3)", stats.invgauss(2 / 3, scale=3)),
        ("Normal(1, var=4)", stats.norm(1, 2)),
        ("Pareto(shape=3, minimum=2)", stats.pareto(3, scale=2)),
        ("Density(3*x[i]^2, 0, 1)", stats.beta(3, 1)),
        ("Truncated(Exponential(rate=1), lower=0, upper=2)", stats.truncexpon(2)),
    ],
)
def test_simulated_data_have_their_distribution(law, theirs):
    drawn = sb.Model.parse(f"x[i] ~ {law} for i in 1..n").simulate(n=2000, seed=1)["x"]
    assert stats.kstest(drawn, theirs.cdf).pvalue > 0.01


def test_simulated_data_follow_their_parents():
    drawn = sb.Model.parse(POISSON).simulate(a=30, b=1, n=4000, seed=2)
    assert np.mean(drawn["x"]) == pytest.approx(drawn["lambda"], abs=0.3)


def test_a_block_in_a_quotation(run):
    request = f"> <!-- symbayes: mean\n> {BETA} -->\n> <!-- symbayes: end -->\n"
    *_, text = filled(run, request, name="a.md")
    assert "boxed" in text and all(line.startswith(">") for line in text.splitlines())
    assert run("fill", "--check", "a.md")[0] == 0


def test_what_a_block_passed_over_does_not_come_later(run):
    *_, text = filled(run, block("posterior --part posterior", POISSON), block("mean"))
    assert "Likelihood" not in text and "Model" not in text


@pytest.mark.tex
def test_a_block_fits_a_column(run):
    preamble = "\\documentclass[12pt,twocolumn]{article}\\usepackage{amsmath,amssymb}\n\\begin{document}\n"
    filled(run, preamble, block("posterior", POISSON), "\\end{document}")
    assert max(overflows(Path("a.tex").absolute()), default=0) <= 5


def test_an_example_has_the_digits_of_its_data():
    model = sb.Model.parse("mu ~ Flat(); x[i] ~ Normal(mu, sd=1) for i in 1..n")
    assert "N(1680.32, 0.25)" in model.posterior().worked(x=[1679.63, 1680.37, 1679.28, 1682.01]).text()
