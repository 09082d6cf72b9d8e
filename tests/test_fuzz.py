"""Neither parser crashes, whatever it is given."""

import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st

import symbayes as sb
from symbayes.notes.check import check_file

MODEL = "x y[i] p n 0 1 2.5 oo pi ( ) ( ) , ; ~ = ^ * + - / < ' [ ] Normal( Beta( Density( sd= exp( log( gamma( θ − #"
MODEL = [*MODEL.split(), " for i in 1..n", "\n", "assume ", "observe ", "vector ", "x ~ Poisson(", "p ~ Beta(1,1);"]
LATEX = r"x n a 0 1 2 ( ) { } { } ^ _ + - = = | ! , & \\ \frac \sqrt \sum \int \prod \lim \to \infty dx \left( \right)"
LATEX = [
    *LATEX.split(),
    *[
        r"\bar",
        r"\log",
        r"\Gamma",
        r"\binom",
        r"\propto",
        r"\begin{cases}",
        r"\end{cases}",
        r"\partial",
        r"'",
        r"\text",
        r"\mid",
    ],
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(MODEL), max_size=14).map("".join) | st.text(max_size=20))
def test_a_model_is_read_or_refused(text):
    with contextlib.suppress(sb.SymbayesError):
        assert repr(sb.Model.parse(text)).startswith("Model(")


@settings(max_examples=300)
@given(st.lists(st.sampled_from(LATEX), max_size=14).map(" ".join))
def test_any_formula_gets_a_verdict(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "fuzz.tex").write_text(f"\\[ {text} = x + 1 \\]")
    assert {finding.status for finding in check_file(path)} <= {"holds", "wrong", "unchecked"}
