"""Typesetting, the author's options, and whole documents."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from cases import ANSWERED, BETA, NORMAL, unchecked
from scipy import stats

import symbayes as sb


def overflows(path):
    """How far each line or frame sticks out, in points."""
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    return [float(x) for x in re.findall(r"Overfull \\[hv]box \(([\d.]+)pt", done.stdout)]


@pytest.mark.tex
def test_every_derivation_fits_a_plain_article(tmp_path):
    body = "\n\n".join(unchecked(name).latex() for name in ANSWERED)
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (path := tmp_path / "all.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", encoding="ascii")
    assert max(overflows(path), default=0) <= 5


@pytest.mark.tex
def test_the_lecture_fits_beamer_frames(tmp_path):
    build = runpy.run_path(str(Path(__file__).parent.parent / "derivations" / "build.py"))
    assert max(overflows(build["course"](build["topics"]()).save(tmp_path / "slides.tex", "beamer")), default=0) <= 5


@pytest.mark.tex
def test_a_pdf_with_an_awkward_title(tmp_path):
    document = sb.Document(r"50% of θ & \input{nothing} #1_a").add(sb.Model.parse(BETA).mean(), numbered=True)
    assert document.save(tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_formulas_read_as_in_a_book():
    page = sb.Model.parse(NORMAL).posterior().latex() + sb.Model.parse(BETA).posterior().latex()
    for written in ("1 - p", r"\mu - m", r"\bar{x}", r"\sqrt{2 \pi"):
        assert written.replace(" ", "") in page.replace(" ", "")
    assert "- p + 1" not in page


def test_the_authors_options():
    posterior = sb.Model.parse(BETA).posterior()
    result, slide, full = (posterior.latex(detail=detail) for detail in ("result", "slide", "full"))
    assert len(result) < len(slide) < len(full) > len(posterior.latex(reasons=False))
    assert r"\alpha_0" in posterior.latex(symbols={"a": r"\alpha_0"})
    assert r"\pi(" in full and r"\pi(" not in posterior.latex(density="f")
    assert r"\gamma" in sb.Model.parse(NORMAL).posterior().latex(names={"mu_n": "gamma"})
    with pytest.raises(sb.ModelError, match="detail"):
        posterior.latex(detial="slide")


def test_questions_share_their_set_up_and_labels_do_not_clash():
    model = sb.Model.parse(BETA)
    parts = [model.posterior(), model.mean(), model.variance(), sb.Model.parse(NORMAL).posterior()]
    page = sb.Document(numbered=True).add(*parts).render("fragment")[0]
    labels = re.findall(r"\\label\{(.*?)\}", page)
    assert len(labels) == len(set(labels)) >= 4
    assert len(page) < 0.8 * sum(len(part.latex()) for part in parts)


def test_an_exercise_sheet_has_no_answers():
    sheet = sb.Document("Sheet").add(sb.Model.parse(BETA).mean()).text("Secret.", solution=True)
    assert "a + x" in sheet.render("markdown")[0] and "Secret" in sheet.render("markdown")[0]
    assert not re.search(r"a \+ x|Secret", sheet.render("markdown", solutions=False)[0])


def test_html_is_escaped_and_needs_no_network():
    page = sb.Document("<script>x</script>").text("<img src=x>").add(sb.Model.parse(BETA).mean()).render("html")[0]
    assert not re.search(r"<script|<img|(src|href)=\"http", page)


def test_output_is_the_same_on_every_run():
    command = [sys.executable, "-m", "symbayes", "derive", NORMAL, "marginal", "predictive", "--format", "latex"]
    assert len({subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}) == 1


def test_a_figure_draws_the_posterior():
    (axes,) = sb.plot_update(sb.Model.parse(BETA), a=2, b=2, n=10, x=3).axes
    x, y = next(line for line in axes.lines if "osterior" in line.get_label()).get_data()
    assert y == pytest.approx(stats.beta.pdf(x, 5, 9))
