"""EM: the latent variables' distribution given the parameters, and then the parameters that suit it best."""

from __future__ import annotations

import contextlib
import graphlib
import itertools
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.constants import TWO
from symbayes.algebra.matrices import Domain, Listed, domain
from symbayes.algebra.multilinear import entry
from symbayes.algebra.nodes import Expr
from symbayes.algebra.pieces import Piece
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.substitute import unfold
from symbayes.algebra.trees import free, free_in, node, unindexed
from symbayes.algorithms.algorithm import for_each, generator, watched
from symbayes.algorithms.ascent import MOST_ITERATIONS, Ascent
from symbayes.algorithms.inputs import Arrays, as_arrays, given_point
from symbayes.algorithms.program import Program, Task
from symbayes.algorithms.tasks import maximising, reading
from symbayes.calculus.integrate import area_under
from symbayes.derivation.answer import Answer
from symbayes.errors import DoesNotExist, ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula
from symbayes.joint.variable import Variable
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Point
from symbayes.probability.draft import Stuck
from symbayes.probability.factors import moments_under
from symbayes.probability.kernels import Member
from symbayes.probability.measure import Measure
from symbayes.probability.modes import best, parameter
from symbayes.probability.network import NEVER, pieces_of
from symbayes.probability.updates import Update, apart_from, conditional, grouped_sum, member_of, terms_about
from symbayes.questions.asking import Question
from symbayes.questions.conditional import opened
from symbayes.render.terminal import words
from symbayes.steps.display import Term, plus, term, times
from symbayes.steps.step import Definition, Item, Pair, Procedure, Step, Text, say
from symbayes.syntax.letters import key_of

ROUNDS = 20  # of the M steps that need one another, in an iteration of a run
EXACT_ROUNDS = 50_000  # and in a single step


class Estimates(dict[str, Any]):
    """Each parameter's estimate. The figures are those of each iteration; `log_posterior` adds the log priors."""

    log_likelihood: Any
    log_posterior: Any
    converged: bool
    probabilities: dict[str, Any]  # of each label's values, along a last axis


def em_for(joint: Joint, check: bool, given: Sequence[Formula]) -> EM:
    """A square that is asked for, such as σ², becomes a parameter of its own."""
    asked = [joint.source.expression(g, joint.symbols.copy()) for g in given]
    if squares := [e.args[0] for e in asked if e.is_Pow and e.args[1] == TWO and e.args[0] in joint.constants]:
        joint = Joint(joint.source, area_under, squares=squares)
    known = [
        s
        for s in dict.fromkeys((*[v.name for v in joint.unknowns], *map(unindexed, joint.constants)))
        if s not in joint.facts.integers
    ]
    named, choices = {s.name: s for s in known}, ", ".join(map(str, known)) or "none"
    if not asked:
        raise ModelError(f'say which parameters to estimate, as in em("mu"); choose from {choices}')
    names = [str(unindexed(joint.lower(e) if e.is_Pow else e)) for e in asked]
    for g in (g for g, name in zip(given, names) if name not in named):
        raise ModelError(f"`{g}` is not a continuous parameter of this model; choose from {choices}")
    if len(set(names)) < len(names):
        raise ModelError("a parameter is named twice in the question")
    return EM(joint, check, [named[name] for name in names])


class EM(Ascent):
    title = "EM algorithm"
    shields_logs = True

    def _derive(self, q: Question, *asked: Any) -> Answer:
        (self._parameters,), joint = asked, q.joint
        latent = [v for v in joint.unknowns if v.name not in self._parameters]
        net = opened(
            q, [q.setting.space.member(s) for s in self._parameters if s not in [v.name for v in joint.unknowns]]
        )
        opening, pieces = list(q.items), self._averaged(q, net, latent)
        for v in latent:
            self._e_step(q, v, opening)
        q.heading("The expected log density")
        if latent:
            q.say(
                "Average the logarithm of the joint density over the distribution of {} from the E step:",
                list(self.field.latent),
            )
        whole = term("Q", self._parameters, (), grouped_sum(pieces, q.facts))
        q.items.append(Definition(whole, whole.value))
        opening, self._estimates = list(q.items), dict[Expr, Expr | None]()
        for s in self._parameters:
            for m in [member_of(q, net, v) for v in joint.unknowns if v.name == s] or [parameter(q, net, s)]:
                self._m_step(
                    q, m, terms_about(m, [*pieces, *[p for p in net.terms if p.body == NEVER]]), whole, opening
                )
        self._likelihood(q)
        self._box(q)
        return Answer(None)

    def _e_step(self, q: Question, v: Variable, opening: list[Item]) -> None:
        m, since = member_of(q, self._net, v), len(q.items)
        read = free_in(apart_from(p.total(), m.t) for p in terms_about(m, self._net.terms))
        if others := [s for s in self.field.latent if s in read]:
            raise Stuck(say("the E step, since {} depends on other members of {} even given the data", m.t, others))
        q.heading(f"E step for {words(say('{}', v.name))}")
        u = q.run(conditional, self._net, m)
        if u.log_total is None:
            raise Stuck(say("the E step, since {} is no standard distribution", u.head))
        q.say("At the present parameters, the averages that the M step needs are")
        self._moments[u.t] = q.run(moments_under, u, self.field.of(v.name))
        self._keep(q, u, opening, since, Answer.of(Measure.of([u.factor])))

    def _m_step(self, q: Question, m: Member, pieces: list[Piece], whole: Term, opening: list[Item]) -> None:
        since = len(q.items)
        q.heading(f"M step for {words(say('{}', unindexed(m.t)))}")
        u, estimate = q.run(best, m, pieces, whole)
        if estimate is None:
            q.aside("Its maximum has no formula, and is found numerically.")
        else:
            q.items.append(Definition(*_assignment(m.t, estimate)[::2], final=True))
        self._estimates[m.t] = estimate
        self._keep(q, u, opening, since, Answer(estimate))

    def _likelihood(self, q: Question) -> None:
        net, latent = self._net, [u for u in self._updates if u.t in self._moments]
        priors = [p for v in q.joint.unknowns if v.name in self._parameters for p in pieces_of(q, v, net.tables)]
        rest, prior = (
            [
                p
                for p in net.terms_of(p for p in net.pieces if (p in priors) == side)
                if p.symbols.isdisjoint(self.field.latent)
            ]
            for side in (False, True)
        )
        shown = grouped_sum([*rest, *[p for u in latent for p in self._closed(u, False)]], q.facts)
        log_prior = self._total(q, prior)
        densities = [u.member.plates.bind(sp.Product, u.density) for u in latent]
        q.change(claims=(*q.setting.claims, Step(net.whole, times(node(sp.exp, plus(shown, log_prior)), *densities))))
        q.heading("The log-likelihood")
        q.say(
            f"No iteration lowers ℓ{' plus the log prior' * bool(prior)}. The normalising constants of the E step give its value:"
        )
        q.items.append(Definition(term("ℓ", self._parameters, (), shown), shown))
        self._figures = {"log_likelihood": self._total(q, [*rest, *[p for u in latent for p in self._closed(u)]])}
        self._figures |= {"log_prior": log_prior} if prior else {}

    @cached_property
    def _rounds(self) -> tuple[list[Update], list[Update]]:
        """The M steps that have to be repeated, since they need one another; then the rest, each after those it needs."""
        own = {u.t: u for u in self._updates if u.t in self._estimates}
        reads = {t: apart_from(unfold(own[t].log_kernel if e is None else e), t) for t, e in self._estimates.items()}
        needs = {t: [other for other in own if unindexed(other) in free(e)] for t, e in reads.items()}
        order = graphlib.TopologicalSorter(needs)
        with contextlib.suppress(graphlib.CycleError):
            return [], [own[t] for t in order.static_order()]
        last = [t for t in own if not any(t in others for others in needs.values())]
        return [u for t, u in own.items() if t not in last], [own[t] for t in last]

    def _box(self, q: Question) -> None:
        def line(u: Update) -> Text:
            e = self._estimates[u.t]
            if type(e) is Listed:
                u = replace(u, member=replace(u.member, plates=Plates((*u.member.plates, Plate(*e.args[1])))))
            return for_each(
                u, say("Maximise {} numerically", u.head) if e is None else say("Set {}", _assignment(u.t, e))
            )

        repeated, once = self._rounds
        height = "ℓ plus the log prior" if "log_prior" in self._figures else "ℓ"
        lines = [
            (0, say(f"Choose values of {{}}, and repeat until {height} settles, at a local maximum:", self._parameters))
        ]
        lines += [(1, say("E step. {}", self._line(u))) for u in self._updates if u.t in self._moments]
        lines += [
            (
                1,
                say(
                    "M step." + " Repeat the first {} of these until they settle." * bool(repeated),
                    *[str(len(repeated))] * bool(repeated),
                ),
            )
        ]
        q.heading("Algorithm")
        q.items.append(Procedure(self.title, (*lines, *[(2, line(u)) for u in (*repeated, *once)])))

    def _tasks(self) -> list[Task]:
        own = [
            self._averaging(u) if u.t in self._moments else maximising(u, self._estimates[u.t]) for u in self._updates
        ]
        return [*own, reading(self._figures.values())]

    def _write(self, program: Program) -> None:
        tasks, (repeated, once) = {task.t: task for task in self.tasks}, self._rounds
        for u in (u for u in self._updates if u.t in self._moments):
            program.update(tasks[u.t], "E step")
        figures = {name: program.code(e, {}).text for name, e in self._figures.items()}
        chances = [unindexed(m.symbol) for u in self._updates if u.is_listed for m in self._moments[u.t]]
        program.line(f"height = {figures.pop('log_likelihood')}")
        posterior = {"log_posterior": f"height + ({figures['log_prior']})"} if figures else {}
        program.hand_over([*self._parameters, *chances], log_likelihood="height", **posterior)
        if repeated:
            program.until_settled([tasks[u.t] for u in repeated], ROUNDS, "M step")
        for u in once:
            program.update(tasks[u.t], "M step")

    def _at_start(self, given: Container[Expr]) -> list[Task]:
        """The M steps put the parameters on the scale of the data."""
        steps = [task for task in self.tasks if task.t in self._estimates and unindexed(task.t) not in given]
        return [*super()._at_start(given), *steps]

    def _started(self, rng: np.random.Generator, point: Point) -> Arrays:
        if point.keys() >= set(self._parameters) and point.keys() >= self._function.arguments.keys():
            return as_arrays(self.setting.space, point)
        return super()._started(rng, point)

    def step(self, state: Mapping[Any, Any]) -> dict[str, Any]:
        """Each parameter after one iteration from the state, which holds the data, the constants and the parameters."""
        latent = set(map(key_of, self.field.latent))
        known = {name: x for name, x in state.items() if key_of(name) not in latent}
        point = given_point(self.setting, known, {}, self.field.latent)
        if missing := [s for s in self._parameters if s not in point]:
            raise ModelError(f"give a value for {', '.join(map(key_of, missing))}")
        self._require_data(point)
        with watched():
            values = self._started(generator(0), point)
            limits = [{"rounds": k * EXACT_ROUNDS} for k in (1, 2)] if self._rounds[0] else [{}]
            (before, after), *others = (list(itertools.islice(self._function(values, **limit), 2)) for limit in limits)
        self._require_finite(after)
        if not np.isfinite(before["log_likelihood"] + after["log_likelihood"]):
            self._degenerate(before, after)
        if not all(np.allclose(after[s], other[s], 1e-8, 0) for _, other in others for s in self._parameters):
            raise DoesNotExist("the M steps do not settle: the data may not tell the parameters apart")
        return {s.name: after[s] for s in self._parameters}

    def _require_data(self, point: Point) -> None:
        """In each group that has a parameter of its own with no proper prior."""
        joint, space = self.setting.joint, self.setting.space
        for s in (s for s in self._parameters if (v := joint.variable(s)) is None or v.improper):
            for label, (lo, hi) in joint.labels.items():
                if label in point and (lo, hi) in [p[1:] for p in space.plates_of(s)]:
                    used = [point[g].values for g, ends in joint.labels.items() if ends == (lo, hi) and g in point]
                    every = np.arange(Floats(point).value(lo), Floats(point).value(hi) + 1)
                    for k in np.setdiff1d(every, np.concatenate([np.ravel(a) for a in used]))[:1]:
                        raise DoesNotExist(f"no `{label}` is {k:g}, so the data say nothing about that group's `{s}`")

    def _require_finite(self, values: Arrays) -> None:
        for s in (s for s in self._parameters if not np.isfinite(values[s]).all()):
            raise DoesNotExist(f"`{s}` has no estimate: a group or a component of it is empty")

    def run(
        self, data: Mapping[Any, Any], start: Mapping[Any, Any] | None = None, seed: Any = None, *,
        tolerance: float = 1e-12, iterations: int = MOST_ITERATIONS,
    ) -> Estimates:  # fmt: skip
        """From the start to the nearest maximum. Ctrl-C returns the estimates so far."""
        point, rng = given_point(self.setting, data, start or {}, self.unknowns), generator(seed)
        self._require_data(point)
        height = "log_posterior" if "log_prior" in self._figures else "log_likelihood"
        with watched():
            values, history, converged = self._climbed(self._started(rng, point), height, tolerance, iterations)
            self._require_steady(values, rng)
        self._require_finite(values)
        found = Estimates({s.name: values[s] for s in self._parameters})
        found.log_likelihood, found.log_posterior, found.converged = (
            history["log_likelihood"],
            history[height],
            converged,
        )
        found.probabilities = {
            unindexed(u.t).name: values[unindexed(m.symbol)]
            for u in self._updates
            if u.is_listed
            for m in self._moments[u.t]
        }
        return found

    def _require_steady(self, values: Arrays, rng: np.random.Generator) -> None:
        """A spread has collapsed if the last digits of the data matter."""
        real = [
            y
            for y in self.setting.data
            if y not in self.setting.facts.integers and domain(self.setting.space.member(y)) is Domain.REAL
        ]
        if real:
            nudged = {y: values[y] * (1 - 1e-13 * rng.random(np.shape(values[y]))) for y in real}
            if not abs(next(self._function(values | nudged))["log_likelihood"] - values["log_likelihood"]) < 1:
                self._degenerate({}, values)


def _assignment(t: Expr, estimate: Expr) -> Pair:
    """A vector that is listed is set entry by entry."""
    return (
        Pair(entry(t, estimate.args[1][0]), "=", estimate.args[0])
        if type(estimate) is Listed
        else Pair(t, "=", estimate)
    )
