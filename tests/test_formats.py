"""Names and prose stay text in each format, and saving a document loses nothing."""

import html
import json
import re
import shutil
import string
import subprocess
from xml.etree import ElementTree

import pytest
import sympy as sp
from cases import ANSWERED, BETA, NORMAL, unchecked
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.mathtext import MathTextParser

import symbayes as sb
from symbayes.render import latex, markdown
from symbayes.render.characters import SYMBOLS
from symbayes.render.notation import from_name

needs_pandoc = pytest.mark.skipif(not shutil.which("pandoc"), reason="needs pandoc")
needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
FORMULA = re.compile(r"\$\$.*?\$\$|\$(?:\\.|[^$])+\$", re.DOTALL)
NAMES = [
    *(f"a{c}b" for c in string.punctuation + " \n"),
    *string.punctuation,
    *(r"\input{x}", r"a^\input", r"a_{\input}", "<script>", "a__b", "a^b^c", "(a%", "größe", "ząb", "доля", "率", "Δt"),
]
PROSE = ["- a", "+ a", "* a", "1. a", "12) a", "# a", "> a", "---", "===", "___", "```", "[a]: b", "<b>a</b>", "a -- b"]
PROSE += ["(a) b", "iv. a", ": a", "::: a", "% a", "a^b^ ~c~", "$5 and $8", "&amp;", "![a](b)", "| a |", "@a"]


def named(name):
    p, x = sp.symbols("p x")
    return sb.Model({p: sb.Beta(sp.Symbol(name), 1), x: sb.Bernoulli(p)}).mean(check=False)


@pytest.fixture(scope="module")
def odd():
    """A page with every awkward name, as a symbol and as a hypothesis."""
    page = sb.Document(detail="result").add(*map(named, NAMES))
    for name in ("50% & _a_ #1", "θ < $b$ {c}", r"\input *x* `y`"):
        page.add(sb.bayes_rule({name: 0.5, "other": 0.5}, {name: 1, "other": 0.5}), detail="full")
    return page


def words_of(pdf):
    return subprocess.check_output(["pdftotext", pdf, "-"], encoding="utf-8")


def pandoc(text, *options):
    done = subprocess.run(["pandoc", *options], input=text, capture_output=True, encoding="utf-8")
    assert not done.stderr
    return done.stdout


@pytest.mark.tex
def test_any_name_typesets(odd, tmp_path):
    assert r"\input" not in odd.render("article")[0]
    odd.save(tmp_path / "a.pdf")


@pytest.mark.parametrize("name", NAMES)
def test_any_name_can_label_an_axis(name):
    MathTextParser("path").parse(f"${latex.math(from_name(name))}$")


def test_any_name_is_text_in_html(odd):
    page = odd.render("html")[0]
    shown = {"".join(ElementTree.fromstring(math).itertext()) for math in re.findall("<math.*?</math>", page)}
    assert all(any(name in text for text in shown) for name in ("a%b", "<script>", r"\input{x}", "доля", "a^b^c"))


@needs_pandoc
def test_pandoc_reads_any_name(odd):
    assert "доля" in re.sub("<.*?>", "", pandoc(odd.render("markdown")[0], "--mathml"))


@pytest.mark.parametrize(
    "name, written",
    [
        (r"\sigma_0", r"\sigma_0"),
        (r"\sigma^{2}_{0}", r"\sigma_0^2"),
        (r"\hat{\theta}", r"\hat{\theta}"),
        (r"\bar x", r"\bar{x}"),
        ("x̄", r"\bar{x}"),
        ("θ₁", r"\theta_1"),
        ("rate%", r"\mathit{rate\%}"),
        (r"\relax", r"\mathit{\backslash relax}"),
    ],
)
def test_the_look_of_a_name(name, written):
    assert latex.math(from_name(name)).replace(" }", "}") == written


def test_a_primed_square_is_squared_once():
    s, x = sp.Symbol("s'"), sp.Symbol("x")
    page = sb.Model({s**2: sb.InverseGamma(2, 3), x: sb.Normal(0, sd=s)}).posterior().text()
    assert "s′²" in page and "²²" not in page


def test_names_that_would_look_alike_do_not():
    p, x, *alike = sp.symbols(r"p x theta \theta e é")
    page = sb.Model({p: sb.Beta(sum(alike), 1), x: sb.Bernoulli(p)}).prior().latex()
    assert len(set(re.search(r"Beta\}\((.*?), 1\)", page)[1].replace(" ", "").split("+"))) == 4


@pytest.fixture(scope="module")
def pages():
    found = [unchecked(name).markdown(numbered=True) for name in ANSWERED[::4]]
    normal = sb.Model.parse("v ~ InverseGamma(a, b); mu ~ Normal(m, var=v/k); x[i] ~ Normal(mu, var=v) for i in 1..n")
    more = [normal.map(), normal.fisher("mu", "v"), sb.Model.parse(NORMAL).interval()]
    return "\n".join([*found, *[derivation.markdown() for derivation in more]])


def test_markdown_does_not_change_a_formula(pages):
    """GitHub renders the Markdown first, and then looks for formulas in the text."""
    pages += sb.Document().text(r"$a^*\,\{b\}$ $\bar{x}_1 <b [c](d)$ $y_{1} c^*$ $\text{θ_1}\;$").render("markdown")[0]
    rendered = html.unescape(MarkdownIt().render(pages).replace("\\\n", "\\\\\n"))
    assert FORMULA.findall(rendered) == FORMULA.findall(pages)
    assert r"\tag" not in pages


@needs_pandoc
def test_pandoc_converts_every_formula(pages):
    pandoc(pages, "--mathml")


@pytest.mark.parametrize("text", PROSE)
def test_prose_is_no_markdown(text):
    rendered = MarkdownIt().render(sb.Document().text(text).render("markdown")[0])
    assert html.unescape(re.fullmatch(r"<p>([^<]*)</p>\n", rendered)[1]) == text


@needs_pandoc
def test_prose_is_no_markdown_for_pandoc():
    blocks = json.loads(pandoc("\n\n".join(markdown.prose((text,)) for text in PROSE), "-t", "json"))["blocks"]
    assert [" ".join(word["c"] for word in block["c"] if word["t"] == "Str") for block in blocks] == PROSE


def line(top):
    figure = Figure(figsize=(2, 1))
    figure.subplots().plot([0, top])
    return figure


@pytest.mark.parametrize("kind", ["article", "beamer", "fragment", "markdown", "html"])
def test_mathematics_in_every_kind_of_prose(kind):
    page = sb.Document("T $q$", "A $r$").heading("H $s$").heading("I $t$").text("P $$u$$").figure(line(1), "C $v$")
    text = page.render(kind)[0]
    assert all((f"<mi>{c}</mi>" if kind == "html" else f"${c}$") in text for c in "qrstuv") and r"\$" not in text


def test_an_alignment_in_html():
    assert "<mtable" in sb.Document().text(r"$\begin{aligned} a &= 1 \\ b &= 2 \end{aligned}$").render("html")[0]


def referring():
    model = sb.Model.parse(BETA)
    return sb.Document(numbered=True, label="my coin").text(r"See $\eqref{my coin:2}$.").add(model.mean(), model.map())


def test_labels_and_references_without_tex():
    for kind, reference in (("markdown", "See $(2)$."), ("html", "<mn>2</mn>")):
        page = referring().render(kind)[0]
        assert reference in page and 'id="my-coin:2"' in page and "eqref" not in page


def test_one_label_for_several_derivations():
    model = sb.Model.parse(BETA)
    page = sb.Document().add(model.mean(), model.variance(), numbered=True, label="c").render("beamer")[0]
    labels = re.findall(r"\\label\{(.*?)\}", page)
    assert len(labels) == len(set(labels)) >= 2


@pytest.mark.tex
@needs_poppler
def test_references_in_a_pdf(tmp_path):
    assert "See (2)" in words_of(referring().save(tmp_path / "a.pdf"))
    with pytest.raises(sb.SymbayesError, match="label `c:9`"):
        sb.Document().text(r"$\eqref{c:9}$").save(tmp_path / "a.pdf")


@pytest.mark.tex
@needs_poppler
@pytest.mark.parametrize("kind", ["article", "beamer"])
def test_ordinary_prose_typesets(tmp_path, kind):
    text = '« oui » „ja“ Ząb --force "a" <b> 5 €'
    page = sb.Document(author="Zoë").heading("θ ≠ $θ$").text(text).text(" ".join(SYMBOLS) + " x̄ θ̂ $5%$ LAST")
    assert all(part in words_of(page.save(tmp_path / "a.pdf", kind)) for part in ("Zoë", text, "LAST"))


@pytest.mark.tex
@pytest.mark.parametrize("character", "ж率🙂")
def test_a_character_that_tex_lacks_is_named(tmp_path, character):
    with pytest.raises(sb.SymbayesError, match=f"cannot set the character `{character}`"):
        sb.Document().text(f"a {character}").save(tmp_path / "a.pdf")


@pytest.mark.tex
@needs_poppler
def test_nothing_falls_off_a_slide(tmp_path):
    page = sb.Document().heading("ALONE").heading("A long heading " * 8).text("word " * 700 + "$x$. " * 300 + "LAST")
    found = words_of(page.figure(line(1), "caption " * 120).heading("END").save(tmp_path / "a.pdf", "beamer"))
    assert [found.count(word) for word in ("ALONE", "word", "LAST", "caption", "END")] == [1, 700, 1, 120, 1]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("first, second", [("лекция.md", "задачи.md"), ("a b.tex", "a_b.tex"), ("a.md", "a.qmd")])
def test_two_documents_keep_their_own_figures(tmp_path, first, second):
    sb.Document().figure(line(1)).save(tmp_path / first)
    before = contents(tmp_path)
    for top in (2, 3):
        sb.Document().figure(line(top)).save(tmp_path / second)
        assert before.items() <= contents(tmp_path).items() and len(contents(tmp_path)) == 4


@pytest.mark.parametrize("name, figure", [("a.md", "a-figure-1.png"), ("a.tex", "a-figure-1.pdf")])
def test_a_figure_that_was_edited_is_the_users(tmp_path, name, figure):
    sb.Document().figure(line(1)).save(tmp_path / name)
    (tmp_path / figure).write_bytes(mine := b"edited" + (tmp_path / figure).read_bytes()[6:])
    page = sb.Document().figure(line(2)).save(tmp_path / name).read_text()
    assert (tmp_path / figure).read_bytes() == mine and figure not in page
    assert (tmp_path / re.search(r"a-figure[\w-]*\.\w+", page)[0]).exists()


def test_saving_again_leaves_no_litter(tmp_path):
    sb.Document().figure(line(1)).figure(line(2)).save(tmp_path / "a.md")
    shutil.copy(tmp_path / "a-figure-2.png", tmp_path / "a-figure-kept.png")
    before = imread(tmp_path / "a-figure-2.png")
    sb.Document().figure(line(2)).save(tmp_path / "a.md")
    assert contents(tmp_path).keys() == {"a.md", "a-figure-1.png", "a-figure-kept.png"}
    assert (imread(tmp_path / "a-figure-1.png") == before).all()


@pytest.mark.tex
def test_tex_takes_a_saved_figure(tmp_path):
    sb.Document().figure(line(1)).save(tmp_path / "a.tex")
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "a.tex"], cwd=tmp_path, capture_output=True, check=True)
