"""Each answer against brute-force numbers: through SymPy's own evaluation of `.result`, and through `.evaluate`."""

import re
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from cases import ANSWERED, CASES, DATA, ask, unchecked

import symbayes as sb
from symbayes.documents.request import answers


def by_sympy(result, values):
    if isinstance(result, (tuple, sp.MatrixBase)):
        return [x for part in result for x in by_sympy(part, values)]
    assert not result.has(sp.Integral)
    numbers = {s: sp.Rational(values[s.name]) for s in result.atoms(sp.Symbol) if type(values.get(s.name)) is str}
    e, binders = result, (sp.Sum, sp.Product, sb.SampleMax, sb.SampleMin)
    e = e.subs({s: x for s, x in numbers.items() if any(b.args[-1].has(s) for b in e.atoms(*binders))})
    for _ in range(3):
        e = e.replace(lambda b: isinstance(b, binders) and b.args[1][2].is_Integer, lambda b: b.doit(deep=False))
        members = [x for x in e.atoms(sp.Indexed) if x.indices[0].is_Integer]
        e = e.xreplace(numbers | {x: sp.Rational(values[str(x.base)][x.indices[0] - 1]) for x in members})
    return [complex(e.doit().evalf(30))]


def floats(values):
    return {
        name: [float(Fraction(x)) for x in value] if isinstance(value, list) else float(Fraction(value))
        for name, value in values.items()
    }


@pytest.mark.parametrize("name", ANSWERED)
def test_an_answer_is_right_and_checked(name):
    case = CASES[name]
    derivation = ask(case)
    assert derivation.report
    if "family" in case:
        assert str(derivation.distribution).startswith(case["family"] + "(")
    expected = np.concatenate([np.ravel(point["expect"]) for point in case["points"]])
    for way in (
        lambda values: by_sympy(derivation.result, values),
        lambda values: np.ravel(derivation.evaluate(derivation.usable(floats(values)))),
    ):
        got = np.concatenate([way(point["values"]) for point in case["points"]])
        got = got * (expected[0] / got[0]) if case["ask"] == "jeffreys" else got
        assert got == pytest.approx(expected, rel=case["rtol"], abs=1e-14)


@pytest.mark.parametrize("name", [name for name in CASES if name not in ANSWERED])
def test_what_has_no_answer_is_refused(name):
    case = CASES[name]
    with pytest.raises(getattr(sb, case["raises"])):
        ask(case)


@pytest.mark.parametrize("name", ANSWERED[::3])
def test_names_and_the_order_of_statements_do_not_matter(name):
    case, words = CASES[name], r"(?<!\w)([A-Za-z]\w*)(?![\w(]|=[^=])"
    kept = {"for", "in", "oo", "pi", "assume", "observe"}

    def renamed(text):
        return re.sub(words, lambda m: m[1] if m[1] in kept else f"{chr(219 - ord(m[1][0].lower()))}q{m[1]}", text)

    lines = case["model"].splitlines()
    lines = lines if any(re.match(r"\w+ =", line) for line in lines) else lines[::-1]
    other = ask(case | {"model": renamed("\n".join(lines)), "args": [renamed(a) for a in case["args"]]}, check=False)
    if case["ask"] != "jeffreys":
        point = case["points"][0]
        values = other.usable({renamed(key): x for key, x in floats(point["values"]).items()})
        assert np.ravel(other.evaluate(values)) == pytest.approx(np.ravel(point["expect"]), rel=case["rtol"], abs=1e-14)
    assert (other.distribution is None) == (unchecked(name).distribution is None)


def listed(file):
    """Lines of `model | question | question !Error`."""
    for line in filter(None, (DATA / file).read_text(encoding="utf-8").splitlines()):
        model, *questions = line.split(" | ")
        yield from ((model, *question.partition(" !")[::2]) for question in questions)


@pytest.mark.parametrize("model, question, error", [*listed("textbook_questions.txt"), *listed("vector_questions.txt")])
def test_a_textbook_question_passes_its_checks(model, question, error):
    try:
        found = next(answers(sb.Model.parse(model), question))
    except sb.SymbayesError as refusal:
        found = refusal
    assert type(found).__name__ == (error or "Derivation"), found
    if not error:
        verdicts = found.report.verdicts
        assert sum(map(bool, verdicts)) >= len(verdicts) / 2
        assert r"\begin{" in found.latex() or r"\[" in found.latex()
