"""The probability core, its rules, and the public names."""

import subprocess
import sys

import pytest
import sympy as sp
from cases import ANSWERED, BETA, unchecked
from mypy import api

import symbayes as sb
from symbayes import catalogue
from symbayes.algebra.conversion import to_sympy
from symbayes.distributions.family import FAMILIES
from symbayes.joint.source import from_text
from symbayes.numeric.check import check
from symbayes.probability.condition import posterior
from symbayes.probability.densities import own_density, sampling
from symbayes.probability.expect import expect
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.push import push_forward
from symbayes.questions.asking import setting_of

a, b, n, p, u, x = sp.symbols("a b n p u x")


def in_a_new_process(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "measure, g, mean",
    [
        (lambda s: Measure.of([own_density(s, s.joint.unknowns[0]).value]), p, a / (a + b)),
        (lambda s: posterior(s, [p]).value, p, (a + x) / (a + b + n)),
        (lambda s: sampling(s).value, x, n * p),
    ],
    ids=["prior", "posterior", "sampling"],
)
def test_one_expectation_serves_every_kind_of_measure(measure, g, mean):
    setting = setting_of(from_text(BETA))
    found = expect(setting, measure(setting), Factor(g, g), measure(setting).averaged("E", [g], g), "")
    assert sp.simplify(to_sympy(found.value.formula) - mean) == 0
    assert all(check(found.steps, found.setting.space))


def test_an_operation_leaves_its_setting_as_it_was():
    setting = setting_of(from_text(BETA))
    before = dict(vars(setting))
    found = push_forward(setting, posterior(setting, [p]).value, 1 - p, u)
    assert u in found.setting.unknowns and found.value.factors[0].law.name == "Beta"
    assert all(getattr(setting, name) is value for name, value in before.items())


def test_a_posterior_of_a_function_and_a_transform_are_the_same():
    model = sb.Model.parse("m ~ Normal(0, sd=1); x ~ Normal(m, sd=1)")
    direct, carried = model.posterior("exp(m)"), model.posterior().transform("exp(m)")
    assert direct.distribution.name == "LogNormal"
    assert (direct.result, direct.distribution) == (carried.result, carried.distribution)


def test_every_step_names_its_rule():
    assert all(step.rule.name for name in ANSWERED[::5] for step in unchecked(name).steps)


def test_a_rule_holds_its_identity_and_conditions():
    rule = next(step.rule for step in sb.Model.parse(BETA).marginal().steps if step.rule.identity)
    assert (rule.name, str(rule.identity.right)) == ("Beta integral", "beta(a, b)")
    assert {str(condition.expr) for condition in rule.conditions} == {"a", "b"}


def test_a_quoted_average_holds_finer_steps_that_are_true():
    derivation = sb.Model.parse("x ~ Binomial(n, p)").fisher("p")
    step = next(step for step in derivation.steps if step.rule.steps)
    assert step.rule.steps[0].left == step.left and len(step.rule.steps) > 2
    assert all(check(step.rule.steps, derivation.setting.space))


def test_the_checker_of_notes_can_build_a_model_with_no_rule_of_integration():
    loaded = in_a_new_process(
        "import sys, symbayes.notes.check\n"
        "from symbayes.joint.joint import Joint\n"
        "from symbayes.joint.source import from_text\n"
        "print(Joint(from_text('t ~ Density(2*t, 0, 1); x ~ Binomial(n, t)')).unknowns[0].density, *sys.modules)"
    )
    assert loaded.startswith("2*t ") and "symbayes.calculus" not in loaded


def test_the_help_lists_every_question_and_imports_no_sympy():
    said = in_a_new_process(
        "import contextlib, sys\n"
        "from symbayes.cli.main import main\n"
        "with contextlib.suppress(SystemExit): main(['derive', '--help'])\n"
        "print('sympy' in sys.modules)"
    )
    assert said.endswith("False\n") and "interval(g, level)" in said
    assert len(catalogue.questions()) > 30 and all(f"\n  {name}" in said for name in catalogue.questions())


def test_every_public_name_loads_and_every_family_is_public():
    assert all(getattr(sb, name) is not None for name in sb.__all__)
    assert {name for name in sb.__all__ if getattr(sb, name) in FAMILIES.values()} == FAMILIES.keys()


def test_a_type_checker_knows_the_public_names(tmp_path):
    lines = ["import symbayes as sb", "sb.Model.parse('').posterior().latex()", "sb.Rayleigh(1)", "sb.Modle"]
    (tmp_path / "use.py").write_text("\n".join([*lines, "sb.Model.parse('').posterior().latx()"]))
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {sb.__path__[0]}/..\nfollow_imports = silent\ncache_dir = {tmp_path}\n"
        "[mypy-sympy.*,numpy.*,hypothesis.*,matplotlib.*]\nfollow_imports = skip\nfollow_imports_for_stubs = true\n"
    )
    said = api.run(["--config-file", str(tmp_path / "mypy.ini"), str(tmp_path / "use.py")])[0]
    assert [line.split(":")[1] for line in said.splitlines() if ": error" in line] == ["4", "5"], said
