"""Mean field: each factor in turn is set to the exponential of the log density's average over the others."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import add
from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Holds
from symbayes.algebra.pieces import Piece
from symbayes.algebra.relations import relations_of
from symbayes.algebra.substitute import unfold
from symbayes.algebra.trees import free, node, unindexed
from symbayes.algorithms.algorithm import comment, generator, labels_last, watched
from symbayes.algorithms.ascent import MOST_ITERATIONS, Ascent, Climb
from symbayes.algorithms.inputs import Arrays, array_shape, given_point
from symbayes.algorithms.program import Program, Task
from symbayes.algorithms.tasks import giving, reading
from symbayes.derivation.answer import Answer
from symbayes.derivation.audit import audit
from symbayes.errors import DoesNotExist, ModelError
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Point
from symbayes.probability.draft import Stuck
from symbayes.probability.factors import entropy_under, moments_under, summary_under, with_moments
from symbayes.probability.kernels import Member
from symbayes.probability.measure import Measure
from symbayes.probability.updates import as_products, at_member, grouped_sum, member_of, terms_about, updated
from symbayes.questions.asking import Question
from symbayes.questions.conditional import opened
from symbayes.render.terminal import words
from symbayes.steps.display import plus, term, times
from symbayes.steps.step import Definition, Item, Pair, Procedure, Rule, say
from symbayes.syntax.letters import key_of

LOGARITHM = Rule("average over the other factors")


class Variational(Ascent):
    title = "Mean-field variational inference"

    def _derive(self, q: Question, *asked: Any) -> Answer:
        q.need_unknowns()
        net, latent = opened(q), q.joint.unknowns
        pieces, members = self._averaged(q, net, latent), [member_of(q, net, v) for v in latent]
        about = [self.field.expected(terms_about(m, net.terms), m.facts.given(q.facts.relations), m.t) for m in members]
        whole, self._entropies = add(*[p.total() for p in pieces]), dict[Expr, Expr]()
        product = times(*[m.plates.bind(sp.Product, term("q", [m.t], (), ONE)) for m in members])
        q.heading("The approximation")
        q.aside("Approximate the posterior by {}.", product)
        weights = [m for m in self.field.moments.values() if unindexed(m.symbol) in net.tables.weights]
        events = [
            relations_of(m.statistic)[0] if type(m.statistic) is Holds else Pair(m.member, "=", ONE) for m in weights
        ]
        chances = [say("{} for {}", m.symbol, term("q", [event], (), m.symbol)) for m, event in zip(weights, events)]
        q.aside("Write {}.", [say("E for an average under {}", sp.Symbol("q")), *chances])
        q.aside(
            "With the other factors fixed, the logarithm of the best factor is, up to a constant, the average of the log joint density under them."
        )
        opening = list(q.items)
        for v, own in zip(latent, about):
            self._factor(q, member_of(q, net, v), own, whole, opening)
        self._updates = labels_last(self._updates)
        self._bound(q, pieces)
        first = say("Choose factors at random, and repeat until the ELBO settles, at a local maximum:")
        q.heading("Algorithm")
        q.items.append(Procedure("Coordinate ascent", ((0, first), *[(1, self._line(u)) for u in self._updates])))
        return Answer(None)

    def _factor(self, q: Question, m: Member, pieces: list[Piece], whole: Expr, opening: list[Item]) -> None:
        since, t = len(q.items), m.t
        q.heading(f"The factor for {words(say('{}', unindexed(t)))}")
        head = term("q", [t], (), at_member(node(sp.exp, self.field.at_point(whole, t)), t))
        u = updated(q.chain(head).proportional([t], as_products(pieces), LOGARITHM), m, pieces, head)
        if u.log_total is None:
            raise Stuck(say("the factor for {}, which is no standard distribution", t))
        entropy = entropy_under(self.field, u)
        q.aside("Under this factor,")
        self._moments[t] = q.run(moments_under, u, self.field.of(unindexed(t)))
        self._entropies[t] = with_moments(q, u, entropy, self._moments[t])
        self._keep(q, u, opening, since, Answer.of(Measure.of([u.factor])))

    def _bound(self, q: Question, pieces: list[Piece]) -> None:
        """In the code, an entropy is kept from when its factor was set. The last label's comes with its own terms."""
        updates, last = self._updates, self._updates[-1]
        names = {u.t: term("H", [term("q", [u.t], (), ONE)], (), self._entropies[u.t]) for u in updates}
        average = term(
            "E",
            [node(sp.log, term("p", [*q.setting.data, *self.field.latent], (), self._net.whole))],
            (),
            grouped_sum(pieces, q.facts),
        )
        q.heading("The evidence lower bound")
        q.say("Each update raises the evidence lower bound, or leaves it as it is:")
        bound = plus(average, *[u.member.plates.bind(sp.Sum, names[u.t]) for u in updates])
        q.items.append(Definition(term("ELBO", (), (), bound), bound, final=True))
        q.say("where")
        q.items += [Definition(name, name.value) for name in (average, *names.values())]
        own = {unindexed(m.symbol) for m in self._moments[last.t]}
        alone = [unindexed(u.t) for u in updates].count(unindexed(last.t)) == 1 and own.isdisjoint(
            free(unfold(last.log_total))
        )
        if last.is_listed and alone:
            pieces, updates = [*[p for p in pieces if own.isdisjoint(p.symbols)], *self._closed(last)], updates[:-1]
        for u in updates:
            kept = self.field.figure("entropy", u.t)
            self._records[u.t] = {kept: self._entropies[u.t]}
            pieces = [*pieces, Piece(u.member.plates, (), kept)]
        self._elbo = self._total(q, pieces)

    def _tasks(self) -> list[Task]:
        return [*map(self._averaging, self._updates), reading([self._elbo])]

    def _write(self, program: Program) -> None:
        for u, task in zip(self._updates, self.tasks):
            program.update(task, comment(u))
        moments = dict.fromkeys(unindexed(m.symbol) for own in self._moments.values() for m in own)
        program.hand_over(moments, elbo=program.code(self._elbo, {}).text)

    def run(
        self, data: Mapping[Any, Any], start: Mapping[Any, Any] | None = None, seed: Any = None, *,
        tolerance: float = 1e-9, iterations: int = MOST_ITERATIONS,
    ) -> Fit:  # fmt: skip
        """From the start to the nearest maximum of the ELBO. Ctrl-C returns the fit so far."""
        point, rng = given_point(self.setting, data, start or {}, self.unknowns), generator(seed)
        with watched():
            return Fit(self, point, self._climbed(self._started(rng, point), "elbo", tolerance, iterations))

    def summary(self, name: Any, is_variance: bool, point: Point, values: Arrays) -> Any:
        """Of each member under its factor; for a vector or a matrix, of each entry."""
        own = [u for u in self._updates if key_of(unindexed(u.t)) == key_of(name)]
        if not own:
            raise ModelError(f"`{name}` is not one of the unknowns, {', '.join(map(str, self.unknowns))}")
        if own[0].is_listed:
            chances = self.chances(name, values)
            points = Floats(point).value(own[0].span.lo) + np.arange(chances.shape[-1])
            return chances @ points**2 - (chances @ points) ** 2 if is_variance else chances @ points
        s, space = unindexed(own[0].t), self.setting.space
        derived = [summary_under(self.setting, u, is_variance) for u in own]
        for each in derived if self.setting.check else ():
            new = each.setting.claims[len(self.setting.claims) :]
            audit((), (), Answer(None), replace(each.setting, claims=new), [])
        function = self._once([giving(u, each.value) for u, each in zip(own, derived)])
        with watched():
            found = next(
                function(values | {s: np.zeros(array_shape(space, space.plates_of(s), shape(own[0].t), point))})
            )[s]
        if not np.isfinite(found).all():
            raise DoesNotExist(f"the {'variance' if is_variance else 'mean'} of `{name}` is infinite under its factor")
        return found

    def chances(self, name: Any, values: Arrays) -> Any:
        for u in (u for u in self._updates if u.is_listed and key_of(unindexed(u.t)) == key_of(name)):
            (found,) = (values[unindexed(m.symbol)] for m in self._moments[u.t])
            return found if u.values else np.stack([1 - found, found], axis=-1)
        raise ModelError(f"`{name}` is not an unknown with finitely many values")


class Fit:
    """The factors at the end of a run, and the `elbo` at each iteration."""

    def __init__(self, algorithm: Variational, point: Point, climb: Climb) -> None:
        self._algorithm, self._point, self._values = algorithm, point, climb.values
        self.elbo, self.converged = climb.history["elbo"], climb.converged

    def mean(self, name: Any) -> Any:
        return self._algorithm.summary(name, False, self._point, self._values)

    def variance(self, name: Any) -> Any:
        """For a vector, that of each entry."""
        return self._algorithm.summary(name, True, self._point, self._values)

    def probabilities(self, name: Any) -> Any:
        """Of each of a label's values, along a last axis."""
        return self._algorithm.chances(name, self._values)

    def __repr__(self) -> str:
        return f"<mean-field fit: ELBO {self.elbo[-1]:.6g} after {len(self.elbo)} iterations>"
