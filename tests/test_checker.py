"""The checker must catch a step that was made wrong on purpose."""

import dataclasses
import random

import pytest
import sympy as sp
from cases import ANSWERED, BETA, unchecked
from hypothesis import given, settings

import symbayes as sb
from symbayes.algebra.build import add, mul, neg, power
from symbayes.algebra.constants import ONE
from symbayes.algebra.substitute import rebuild
from symbayes.algebra.trees import bind, walk
from symbayes.numeric.check import check, search
from symbayes.steps.step import Step

TWO = sp.Integer(2)


def replaced(e, old, new):
    return new if e is old else rebuild(e, lambda part: replaced(part, old, new)) if e.args and not e.is_Indexed else e


def corruptions(e):
    yield "sign", neg(e)
    yield "factor", mul(TWO, e)
    yield "off by one", add(e, ONE)
    for part in walk(e):
        if part.is_Pow and part.args[0].is_Symbol:
            yield "exponent", replaced(e, part, power(part.args[0], add(part.args[1], ONE)))
        elif type(part) is sp.Integral and (limits := part.args[1])[1:] in ((0, 1), (0, sp.oo), (-sp.oo, sp.oo)):
            yield "limit", replaced(e, part, bind(sp.Integral, part.args[0], limits[0], ONE / 3, limits[2]))


def test_corrupted_steps_are_caught():
    chance, tried, missed = random.Random(0), {}, []
    for name in ANSWERED[::2]:
        derivation = unchecked(name)
        steps = [s for s in derivation.steps if type(s) is Step and isinstance(s.right, sp.Expr)]
        for step in chance.sample(steps, min(3, len(steps))):
            zero = dataclasses.replace(step, right=sp.Integer(0))
            if check([zero], derivation.setting.space)[0]:  # then most corruptions leave the value as it is
                continue
            for kind, right in dict(corruptions(step.right)).items():
                tried[kind] = tried.get(kind, 0) + 1
                verdict = check([dataclasses.replace(step, right=right)], derivation.setting.space)[0]
                missed += [(name, kind, verdict.status)] * (verdict.status != "wrong")
    print(sum(tried.values()), "tried;", len(missed), "missed")
    assert len(tried) == 5 and min(tried.values()) >= 10
    assert len(missed) <= sum(tried.values()) / 50, missed
    assert sum(status == "holds" for *_, status in missed) <= sum(tried.values()) / 200, missed


def test_hypothesis_shrinks_a_counterexample():
    derivation = sb.Model.parse(BETA).mean()
    step = derivation.steps[-1]
    (verdict,) = search([dataclasses.replace(step, right=add(step.right, ONE))], derivation.setting.space, 25)
    assert verdict.status == "wrong"
    assert max(verdict.counterexample.values()) <= 2


MEAN = sb.Model.parse(BETA).mean()


@settings(max_examples=20)
@given(MEAN.strategy())
def test_a_strategy_serves_the_users_own_tests(values):
    v = {str(name): x for name, x in values.items()}
    assert MEAN.evaluate(values) == pytest.approx((v["a"] + v["x"]) / (v["a"] + v["b"] + v["n"]))
    assert MEAN.check(2)
