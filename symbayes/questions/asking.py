"""What every question needs: reading its arguments, defining its answer, and finishing its derivation."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Concatenate, ParamSpec

import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.constants import ONE
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import Inverse, component, definiteness, det, rows, shape, symbol_like
from symbayes.algebra.multilinear import ranges_of_parts, total_of_entries
from symbayes.algebra.nodes import BINDERS, Expr
from symbayes.algebra.relations import ANY, NONZERO, NULL, POSITIVE, Relation, less
from symbayes.algebra.substitute import rebuild, unfold
from symbayes.algebra.trees import depends, free, free_in, order, terms, walk
from symbayes.calculus.eliminate import region
from symbayes.calculus.integrate import area_under, time_limit
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.errors import ModelError, NoClosedForm
from symbayes.joint.joint import Joint
from symbayes.joint.requirements import Impossible, needs_to_be_real, on_constants
from symbayes.joint.source import Formula, Source
from symbayes.probability.densities import joint_density
from symbayes.probability.draft import Derived, Draft, Stuck, operation, refuse
from symbayes.probability.marginalise import partly_integrated
from symbayes.probability.measure import Measure
from symbayes.probability.parts import parts
from symbayes.probability.setting import Setting
from symbayes.render.terminal import words
from symbayes.steps.step import say
from symbayes.syntax.letters import key_of

P = ParamSpec("P")


class Question(Draft):
    """The outermost draft. `definition` is what is asked, straight from the model: the result is checked against
    it, and it is evaluated numerically where no formula serves."""

    definition: Answer | None = None
    _simpler: Callable[[], Derived[Answer]] | None = None

    def define(self, answer: Answer | None) -> None:
        self.definition, self._simpler = answer and replace(answer, numerical=True), None

    def define_by(
        self, wanted: Sequence[Expr], answer: Callable[[Measure], Answer | None], exact: bool = False
    ) -> Measure:
        """In terms of prior times likelihood, which is returned: that of the wanted unknowns or, if `exact`, all of it."""
        found = [part for part in parts(self.joint, wanted) if exact or part.has(wanted)]
        irregular = self.joint.irregular  # then the definition has an integral for each of many members
        written = (
            Measure((), found[0].spans)
            if irregular
            else Measure.product([part.written(self.setting, exact) for part in found])
        )

        @operation
        def simpler(draft: Draft) -> Answer:
            joint = Measure.product([draft.run(joint_density, part, exact) for part in found])
            joint = draft.run(partly_integrated, joint, wanted)
            gained = (
                irregular
                or len(joint.spans) < len(written.spans)
                or any(u.latent for part in found for u in part.units)
            )
            return answer(joint if gained else written) or Answer(None)

        self.define(None if irregular else answer(written))
        self._simpler = partial(simpler, self.setting)
        return written

    def read(self, given: Formula, numbered: bool = False) -> Expr:
        """The user's expression; an indexed name stands for its general member. Members such as x[1] may be `numbered`."""
        e = self._in_vectors(self.joint.lower(self.joint.reading.expression(given, self.setting.symbols)))
        self._take_for_granted(e)
        self.change(asked=self.setting.asked | free(e))
        return variable.symbol if (variable := self.joint.variable(e)) else self._of_members(e, numbered)

    def read_condition(self, given: Formula, numbered: bool = False, vectors: bool = False) -> list[Relation]:
        found = self.joint.reading.condition(given, self.setting.symbols)
        self.change(asked=self.setting.asked | free_in(r.expr for r in found))
        found = [Relation(self._in_vectors(self.joint.lower(r.expr)), r.sign) for r in found]
        scalars_only(*[e for r in found if r.sign != NULL or not vectors for e in terms(r.expr)])
        for r in (r for r in found if r.sign == NULL):
            if shape(r.expr) and (plain := [e for e in terms(r.expr) if not shape(e)]):
                raise ModelError(
                    f"`{given}` compares a vector with a number; declare {', '.join(map(str, free_in(plain))) or 'that'} as a vector"
                )
        self._take_for_granted(sp.Tuple(*[r.expr for r in found]))
        for r in (r for r in found if r.sign in (NULL, NONZERO)):
            places = dict.fromkeys(own[1] for e in walk(r.expr) if (own := component(e)))
            self.require([Relation(sub(j, k), NONZERO) for j, k in itertools.combinations(places, 2)], "Take {}.")
        return [Relation(self._of_members(r.expr, numbered), r.sign) for r in found]

    def _in_vectors(self, e: Expr) -> Expr:
        """A sum over the components of a random vector, as a product of vectors."""
        e = rebuild(e, self._in_vectors)
        j, *ends = e.args[1] if isinstance(e, BINDERS) else (ONE,)
        own = [found for part in walk(e) if (found := component(part)) and j in free(found[1])]
        if not any(depends(v, [u.name for u in self.joint.variables]) for v, _ in own):
            return e
        if type(e) is sp.Sum and all(place == j and ends == [ONE, rows(v)] for v, place in own):
            if found := total_of_entries(e.args[0], j, ends[1]):
                return found
        raise Stuck(say("{}; write it with whole vectors", e))

    def _take_for_granted(self, e: Expr) -> None:
        """What an expression in vectors and matrices takes for granted: whole sizes, indices within them, and inverses."""
        arrays = sorted((s for s in free(e) if s.is_Symbol and shape(s)), key=order)
        sizes = sorted(free_in(n for s in arrays for n in shape(s) or ()).difference(self.joint.sizes), key=order)
        self.know(
            [less(ONE, n, False) for n in sizes], sizes, [n for n in sizes if n not in self.setting.space.letters]
        )
        inverted = [
            part.args[0] for part in walk(unfold(e)) if type(part) is Inverse and not depends(part, self.unknowns)
        ]
        self.require(
            Relation(det(m), NONZERO if definiteness(m, self.facts) == ANY else POSITIVE) for m in inverted[::-1]
        )
        needs, indices = ranges_of_parts(e)
        new = [s for s in indices if s not in self.setting.space.letters]
        self.know(integers=indices, new=new)
        if broken := [r for r in needs if self.facts.decide(r) is False]:
            raise ModelError(words(say("an index is out of range: it needs {}", broken)))
        before = len(self.facts.relations)
        self.require(needs)
        self.know(r for s in new for r in region(s, needs, Facts(), True).rest)
        self.change(indices=self.setting.indices + self.facts.relations[before:])

    def _of_members(self, e: Expr, numbered: bool) -> Expr:
        for s in sorted(free(e), key=order):
            v = self.joint.variable(s.base) if s.is_Indexed else None
            if (
                v
                and s != v.symbol
                and (v in self.joint.unknowns and not numbered or not free_in(s.indices) <= free(v.plates.size))
            ):
                raise ModelError(
                    f"`{s}`: a question is about one general member, `{v.symbol}`, whose index gets its value later"
                )
        return e

    def variable_named(self, name: Formula, *expressions: Expr, like: Expr = ONE) -> Expr:
        """The new variable that a result is a function of. It has the shape of what it is `like`."""
        u = sp.Symbol(key_of(name))
        if not u.name.isidentifier() or u.name in {
            key_of(s) for s in (*self.setting.space.letters, *self.setting.asked, *free_in(expressions))
        }:
            raise ModelError(
                f"`{name}` cannot name the new variable, for it is in use or is no name; choose another with name=..."
            )
        self.setting.symbols.theirs[u] = name if isinstance(name, sp.Symbol) else u
        self.change(asked=self.setting.asked | {u})
        return symbol_like(u, u.name, shape(like))

    def need_unknowns(self) -> list[Expr]:
        if not self.joint.unknowns:
            choices = ", ".join(map(str, self.joint.constants)) or "none"
            raise ModelError(
                f"this model has no unobserved variable; give one of its constants ({choices}) a prior with `~`, "
                "or ask for its `mle`"
            )
        return [v.symbol for v in self.joint.unknowns]

    def quantity(self, given: Formula | None) -> Expr:
        """An expression in the unknowns; with no argument, the only unknown."""
        unknowns = self.need_unknowns()
        choices = f"the unknowns are {', '.join(map(str, unknowns))}"
        if given is None and len(unknowns) > 1:
            raise ModelError(f"say which quantity is meant; {choices}")
        g = unknowns[0] if given is None else self.read(given)
        if not depends(g, unknowns):
            state = "is a constant, with no prior" if g in self.joint.constants else "holds no unknown of the model"
            raise ModelError(f"`{given}` {'is observed' if self.joint.variable(g) else state}; {choices}")
        self.require_real(g)
        return g

    def require_real(self, g: Expr, given: Sequence[Relation] = ()) -> None:
        """An expression has to be real for all the values that its unknowns may take."""
        for relation in (r for r in needs_to_be_real(g, self.facts.given(given)) if depends(r.expr, self.unknowns)):
            try:
                needs = on_constants(relation, self.facts, [v.span for v in self.joint.unknowns], lambda _: False)
            except Impossible:
                if any(depends(r.expr, free(relation.expr)) and free(r.expr) - self.unknowns for r in given):
                    raise Stuck(say("{}, which is real only if the condition implies {}", g, relation)) from None
                refuse("{} is real only where {}, which the unknowns need not meet", g, relation)
            self.assume([r for r in needs if not depends(r.expr, self.unknowns)], "Take {}.")

    def support_of(self, variables: Collection[Expr]) -> tuple[Relation, ...]:
        """The constraints on these variables that involve no other unknown."""
        own = [r for v in self.joint.variables if v.symbol in variables for r in (*v.constraints, *v.totals)]
        return tuple(r for r in own if not depends(r.expr, self.unknowns.difference(variables)))

    def finished(self, title: str, answer: Answer) -> Derivation:
        if not answer.numerical or self.setting.needed:
            answer = replace(answer, definition=self.definition)
        return Derivation(title, self.items, answer, self.setting)

    def given_up(self, title: str, stuck: Stuck) -> NoClosedForm:
        self.aside("No closed form was found for {}.", stuck.what)
        message, answer = words(say("no closed form was found for {}", stuck.what)), self.definition
        with time_limit(), contextlib.suppress(Stuck):
            if self._simpler and (answer or self.joint.irregular):
                simpler = self._simpler()
                self.assume(simpler.setting.needed)
                answer = replace(simpler.value, numerical=True)
        if answer is None or answer.formula is None:
            return NoClosedForm(message, self.finished(title, Answer(None)))
        return NoClosedForm(message + "; given numbers, it can be evaluated numerically", self.finished(title, answer))


def answered(
    title: str, setting: Setting, body: Callable[Concatenate[Question, P], Answer], *args: P.args, **options: P.kwargs
) -> Derivation:
    """The checked derivation; being stuck becomes `NoClosedForm`, with the steps so far."""
    question = Question(setting)
    try:
        with time_limit():
            answer = question.written(body, *args, **options).value
    except Stuck as stuck:
        raise question.given_up(title, stuck) from None
    return question.finished(title, answer)


def setting_of(source: Source | None = None, check: bool = False) -> Setting:
    """For a model that a question builds itself; with no source, for a question that needs none."""
    return Setting.of(Joint(source or Source(), area_under), check)


def densities_only(joint: Joint, *expressions: Expr) -> None:
    """The height of a density cannot be compared with a mass."""
    for v in joint.variables:
        if v.span.atoms and v.name in free_in(expressions):
            raise ModelError(f"`{v.symbol}` has a mass at {v.span.atoms[0]}; ask for a probability or a mean instead")


def scalars_only(*expressions: Expr) -> None:
    for e in expressions:
        if shape(e):
            raise ModelError(words(say("this question is about a number, and {} is a vector or a matrix", e)))
