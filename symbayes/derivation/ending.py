"""An author's own form of a result, as the last line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from symbayes.algebra.build import sqrt
from symbayes.algebra.constants import MINUS_ONE
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Name, Squared
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import free, names, walk
from symbayes.derivation.claims import Result, laws_in
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.notes.verify import decide
from symbayes.render.sentences import formulas
from symbayes.steps.chains import results
from symbayes.steps.display import Term, over, plus, times
from symbayes.steps.step import Bracket, Distributed, Item, Law, Proportion, Rule, Step, last_result, say
from symbayes.syntax.expressions import Parser
from symbayes.syntax.letters import key_of, spelled
from symbayes.syntax.tokens import Tokens


class _AsWritten(Parser):
    """Keeps the order of terms, and what would cancel."""

    def sum(self) -> Expr:
        parts = [self.product()]
        while sign := self.tokens.accept("+", "-"):
            parts.append(self.product() if sign == "+" else times(MINUS_ONE, self.product()))
        return plus(*parts)

    def product(self) -> Expr:
        found = self.unary()
        while sign := self.tokens.accept("*", "/"):
            found = (over if sign == "/" else times)(found, self.unary())
        return found


def last_lines(d: Result, forms: Sequence[Formula], defined: Mapping[str, Formula]) -> list[Item]:
    """The derivation's items, with a line for each form, which then is the result."""
    found, items = (
        results(d.items),
        [replace(i, final=False) if i is last_result(d.items) and type(i) is Step else i for i in d.items],
    )
    if isinstance(last_result(d.items), Bracket) or d.answer.numerical or not found:
        raise ModelError("only a formula or a density can end in a form of your own")
    if len(forms) != len(found):
        raise ModelError(f"this result has {len(found)} part{'s' * (len(found) > 1)}; give a formula for each")
    known = {key_of(name): name for e in formulas(d.items) for name in names(e)}
    for name, value in defined.items():
        own, key = _read(d, value, known), key_of(name)
        if (
            key in map(key_of, d.setting.space.letters)
            or key in known
            and not decide(Step(known[key], own), d.setting.space)
        ):
            raise ModelError(f"`{name}` has another meaning on the page; choose another name")
        known.setdefault(key, Name(name, own))
    steps = [_checked(d, head, ours, form, known) for (head, ours), form in zip(found, forms)]
    last = items[-1]
    if len(steps) == 1 and type(last) is type(steps[0]) is Step and last.right == found[0][1]:
        return [*items, replace(steps[0], left=last.right, continues=True)]
    return [*items, say("That is,"), *steps]


def _read(d: Result, form: Formula, known: Mapping[str, Expr]) -> Expr:
    e, space = d.expression(form), d.setting.space
    own = {s: known[key_of(s)] for s in free(e) if s.is_Symbol and s not in space.letters and key_of(s) in known}
    if isinstance(form, str) and not any(map(shape, (*walk(e), *own.values()))):
        letters = {spelled(s.name): s for s in free(e) if not s.is_Indexed} | {
            key_of(s.root): sqrt(s) for s in free(e) if isinstance(s, Squared)
        }
        e = _AsWritten(Tokens(form.strip()), d.setting.joint.source.known | letters).expression()
    if strangers := sorted(
        s.name for s in free(e) - own.keys() if s.is_Symbol and s not in space.covering(d.answer.expressions()).letters
    ):
        raise ModelError(f"`{strangers[0]}` is not on the page; define it, as in ending(..., {strangers[0]}=...)")
    return subs(e, own)


def _checked(d: Result, head: Expr, ours: Expr, form: Formula, known: Mapping[str, Expr]) -> Step:
    space = replace(d.setting.space.covering([ours]), facts=d.setting.facts.given(d.answer.support))
    head, variables = head.denoting(ours) if isinstance(head, Term) else head, d.answer.variables
    choices: list[Step]
    if laws := laws_in(d, form) if isinstance(head, Term) else []:
        laws = [
            law.map(lambda e: subs(e, {s: known.get(key_of(s), s) for s in free(e) - {*space.letters} if s.is_Symbol}))
            for law in laws
        ]
        choices = [
            Distributed(head, law.density(variables[0]), final=True, law=Law(variables[0], head.label.given, law))
            for law in laws
        ]
    elif d.answer.proportional:
        choices = [Proportion(head, _read(d, form, known), REARRANGE, final=True, variables=variables)]
    else:
        choices = [Step(head, _read(d, form, known), REARRANGE, final=True)]
    for step in choices:
        if verdict := decide(step, space):
            return step
    raise ModelError(
        f"`{form}` {'is not' if verdict.status == 'wrong' else 'could not be shown to be'} this result: {verdict!r}"
    )


REARRANGE = Rule("rearrange")
