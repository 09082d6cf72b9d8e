"""Judging a link. It holds if some reading agrees throughout its range, and a slip in it would show. It is wrong if
it fails under every reading, and `rules` finds no excuse and one ground. Anything else is unchecked."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from symbayes.algebra.matrices import shape
from symbayes.algebra.trees import free
from symbayes.notes import rules
from symbayes.notes.abstract import Abstract
from symbayes.notes.confirm import EMPTY, REPEATS, doubt
from symbayes.notes.context import IN_SCOPE, is_number
from symbayes.notes.failures import Failure, computes, is_name, symbols_in
from symbayes.notes.letters import Letters, head_of
from symbayes.notes.link import Claim, Claimed
from symbayes.notes.meaning import Reading, readings
from symbayes.notes.ranges import FAULTS
from symbayes.notes.refutation import is_hopeless, refuted
from symbayes.notes.rounding import last_place, rounds_to, within_rounding
from symbayes.notes.slips import Kind
from symbayes.notes.solutions import as_a_root, kernel_link
from symbayes.numeric.compare import Mismatch
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import nesting
from symbayes.numeric.scope import Unevaluable
from symbayes.numeric.verdict import HOLDS, Verdict, unchecked, wrong
from symbayes.steps.step import Step
from symbayes.syntax.chains import split
from symbayes.syntax.tree import Node, Unreadable, bare, subtrees

MOST_READINGS = 14
UNREAD = "it could not be read: "
_DEFINITION = "it defines or quotes the value of a name"
_ORDERS = {r"\le": 1, "<": 1, r"\ge": -1, ">": -1}


def judge(link: Claimed) -> Verdict:
    if link.sign == r"\sim" and (kernel := kernel_link(link)):
        return judge(kernel)
    if link.sign in _ORDERS and (verdict := _inequality(link)) is not None:
        return verdict
    if link.sign not in ("=", r"\propto", r"\approx") or len(split(link.statement.chain.sides[link.k + 1], ",")) > 1:
        return unchecked(
            "it is a definition" if link.sign == ":=" else "it is a condition or a statement, not an identity"
        )
    if (verdict := as_a_root(link)) is not None:
        return verdict
    try:
        trees = link.trees(Reading())
    except Unreadable as error:
        return unchecked(UNREAD + str(error))
    if all(bare(tree).kind == "pair" for tree in trees):
        return _pair(link, trees)
    is_named = not link.k and is_name(trees[0])
    is_abstract = all(_has_chance(tree) for tree in trees) if is_named else True
    if is_named and not (is_abstract or link.context.is_explained(trees[0], link.statement)):
        return unchecked(_DEFINITION)
    found = _Attempts(link, is_named and bare(trees[0]).kind != "call")
    if (verdict := found.agreement()) is not None:
        return verdict
    if link.sign == r"\approx":
        return unchecked("it is an approximation")
    verdict, is_open = found.refutation(trees)
    return _abstractly(link, verdict) if is_open and is_abstract else verdict


def _has_chance(tree: Node) -> bool:
    letters = Letters([tree])
    return bool(letters.operators or letters.densities or any(part.kind == "best" for part in letters.parts))


def _nesting_as_written(tree: Node) -> int:
    return (tree.kind in ("integral", "sum", "product")) + max(map(_nesting_as_written, tree.args), default=0)


def _agrees(claim: Claim, trees: tuple[Node, Node]) -> bool | None:
    if not any(free(side) or shape(side) for side in claim.sides) and (unit := max(map(last_place, trees))):
        try:
            return rounds_to(*claim.sides, unit)
        except Unevaluable:
            return None
    return claim.holds()


@dataclass
class _Attempts:
    """The link under each reading, as it is written and with its definitions put in."""

    link: Claimed
    may_define: bool  # then it can only be confirmed, and is worth less time
    failures: list[Failure] = field(default_factory=list)
    problem: str = ""  # why the likeliest reading has no value
    undecided: Claim | None = None

    def agreement(self) -> Verdict | None:
        """None if no reading agrees."""
        doubted = ""  # why a reading that agrees at ordinary values does not confirm it
        for unfold in (False, True):
            tried = set[object]()
            for reading in readings(3 if self.may_define else MOST_READINGS):
                if (claim := self._agreeing(reading, unfold, tried)) is not None and not self._is_a_fluke(
                    reading, unfold
                ):
                    if not (reason := doubt(self.link, reading, unfold, claim)):
                        return HOLDS
                    doubted = doubted or reason * (reason != EMPTY and not claim.meaning.opaque or reason == REPEATS)
        return unchecked(doubted) if doubted else None

    def _is_a_fluke(self, reading: Reading, unfold: bool) -> bool:
        """As written it has a slip, and no letter comes or goes; only a definition from elsewhere makes it agree."""
        plain = self.failures[0] if unfold and self.failures else None
        if not plain or plain.unfolded or not plain.same_letters or plain.is_abstract or not plain.has_letters:
            return False
        with contextlib.suppress(*FAULTS):
            if self.link.claim(Reading({**reading.answers, IN_SCOPE: 1}), True).holds():
                return False
        return plain.repair is not None

    def _claim(self, reading: Reading, unfold: bool) -> tuple[Claim, tuple[Node, Node]]:
        claim = self.link.claim(reading, unfold, trees := self.link.trees(reading))
        if unfold and max(map(nesting, claim.sides)) > max(1 - self.may_define, *map(_nesting_as_written, trees)):
            raise Unreadable("its definitions nest too many sums and integrals")
        return claim, trees

    def _agreeing(self, reading: Reading, unfold: bool, tried: set[object]) -> Claim | None:
        try:
            claim, trees = self._claim(reading, unfold)
            if (key := (*claim.sides, claim.binary, getattr(claim.step, "variables", ()))) in tried:
                return None
            tried.add(key)
            failed = any(f.claim.step == claim.step and f.claim.binary == claim.binary for f in self.failures)
            agrees = False if failed or is_hopeless(claim) else _agrees(claim, trees)
        except FAULTS as error:
            self.problem = self.problem or str(error) * (not reading.answers and (unfold or "shapes" in str(error)))
            return None
        if agrees is None and not reading.answers and not unfold:
            self.undecided = claim
        self.failures += [Failure(self.link, reading, claim, unfold)] * (agrees is False)
        return claim if agrees else None

    def _likeliest(self) -> list[Failure]:
        """As it is written, if no letter comes or goes; and with the definitions that reach here."""
        likely = [f for f in self.failures if all(question[0] == "a vector" for question in f.reading.answers)]
        plain, full = (next((f for f in likely if f.unfolded is unfold), None) for unfold in (False, True))
        scoped, reading = [], Reading({**(full.reading.answers if full else {}), IN_SCOPE: 1})
        with contextlib.suppress(*FAULTS):
            claim, trees = self._claim(reading, True)
            if any(f.claim.step == claim.step for f in self.failures) or _agrees(claim, trees) is False:
                scoped = [Failure(self.link, reading, claim, True)]
        is_whole = plain and plain.same_letters and not plain.is_abstract or plain and self.link.k and not scoped
        return [plain, *scoped] if plain and is_whole else scoped

    def refutation(self, trees: tuple[Node, Node]) -> tuple[Verdict, bool]:
        """The verdict, and whether a look at its abstract parts could still change it."""
        link = self.link
        if excuse := next((rule for rule in rules.EXCUSES if rule.applies(link)), None):
            return unchecked(excuse.reason), False
        if self.undecided and link.k and not self.failures and (verdict := self._undefined(self.undecided)) is not None:
            return verdict, False
        if self.may_define:
            return unchecked(_DEFINITION), True
        if not (likeliest := self._likeliest()):
            return unchecked(self.problem or "it could not be evaluated numerically"), True
        if not link.k and is_name(trees[0]) and not _is_known_function(likeliest[-1]):
            return unchecked(_DEFINITION), True
        is_abstract = likeliest[0].is_abstract
        if excuse := next((rule for rule in rules.FURTHER_EXCUSES if rule.applies(likeliest[0])), None):
            return unchecked(excuse.reason), is_abstract or likeliest[0].claim.meaning.guessed
        grounded = (f for f in likeliest if not f.is_abstract and any(rule.applies(f) for rule in rules.GROUNDS))
        distant = [f for f in self.failures if f.unfolded and not (f.reading.answers or f.is_abstract)]
        distant = [f for f in distant if f.has_letters and all(f.claim.step != near.claim.step for near in likeliest)]
        for failure in itertools.chain(grounded, (f for f in distant if link.k and rules.SLIP.applies(f))):
            verdict = refuted(failure.claim, [] if _has_a_wrong_sign(failure) else [f.claim for f in self.failures])
            if verdict.status == "wrong" and failure.has_letters and failure.repair:
                verdict = replace(verdict, reason="; ".join(filter(None, (verdict.reason, str(failure.repair)))))
            return verdict, False
        if is_abstract:
            return unchecked(f"`{min(map(str, likeliest[0].claim.meaning.opaque))}` is not defined by a formula"), True
        return unchecked("it may be an equation to solve, or rest on a condition in the text"), bool(link.k)

    def _undefined(self, claim: Claim) -> Verdict | None:
        """A right side that is real nowhere that the left one is, and that one small change would mend."""
        if type(claim.step) is not Step or any(map(nesting, claim.sides)) or any(map(shape, claim.sides)):
            return None
        try:
            points = replace(claim, both_real=False).points(6)
            values = [(point, [Floats(point).value(side) for side in claim.sides]) for point in points]
        except Unevaluable:
            return None
        is_undefined = len(values) > 2 and all(np.isfinite(a) and np.isnan(b) for _, (a, b) in values)
        if not (is_undefined and (repair := Failure(self.link, Reading(), claim, False).repair)):
            return None
        found = wrong(claim.step, values[0][0], Mismatch(*values[0][1]))
        return replace(found, reason=f"the right side is not a real number; {repair}")


def _has_a_wrong_sign(f: Failure) -> bool:
    """Then it does not matter that another reading agrees at some values."""
    return bool(f.link.k and f.has_letters and f.repair and f.repair.kind is Kind.SIGN)


def _is_known_function(f: Failure) -> bool:
    """Γ(a + 1) = ... is a claim. So is f′(x) = ... once f has a formula, and E[X] = ... once X has a distribution."""
    call, (left, right) = bare(f.trees[0]), f.claim.sides
    if call.kind != "call" or left in f.claim.meaning.opaque:
        return False
    is_special = head_of(call) in ("Gamma", "B", "psi", "Phi") and not f.link.context.nearest(
        call.text, f.link.statement
    )
    return (
        is_special
        and symbols_in(left) == symbols_in(right)
        or "'" in call.text
        and computes(left)
        or f.claim.meaning.lawful
    )


def _trial(link: Claimed, reading: Reading, unfold: bool) -> Abstract:
    trees = link.trees(reading)
    has_constant = any(part.kind == "constant" for tree in trees for part in subtrees(tree))
    sign = (
        "+"
        if has_constant or link.sign == r"\propto" and link.is_on_log_scale
        else "∝"
        if link.sign == r"\propto"
        else "="
    )
    plain = Abstract(
        trees, sign, link.variables, ranges=link.ranges, independent=link.context.independent(link.statement)
    )
    if not unfold:
        return plain
    meaning = link.meaning(reading, trees, True, [])
    meaning.uses_laws = False
    return replace(plain, define=lambda tree: meaning.define(tree, meaning), known=meaning.trees[2:])


def _trials(link: Claimed) -> Iterator[Abstract]:
    """As it is written, then with its definitions; then under the other readings."""
    tried, ways = set[object](), [readings(MOST_READINGS // 2) for _ in range(2)]
    for pair in itertools.zip_longest(*ways):
        for unfold, reading in ((unfold, reading) for unfold, reading in zip((False, True), pair) if reading):
            with contextlib.suppress(*FAULTS):
                trial = _trial(link, reading, unfold)
                if (key := (trial.sides, *trial.known)) not in tried:
                    tried.add(key)
                    yield trial


def _abstractly(link: Claimed, otherwise: Verdict) -> Verdict:
    """A reading that holds for all distributions and functions confirms it; one that needs a premise excuses it."""
    trials, text = _trials(link), link.context.text_near(link.statement)
    first, excuse = None, None
    for k, trial in enumerate(itertools.islice(trials, 3)):
        with contextlib.suppress(Unreadable):
            premise = trial.premise(excusing=False)
            first, excuse = first or (None if k or trial.known else trial), excuse or premise
            if premise and ((verdict := trial.confirmed(premise, text)) or premise.words == ""):
                return otherwise if _is_circular(trial) else verdict
            otherwise = verdict if premise else otherwise
    if first is None or not rules.claims_an_identity(link, first.letters) or not first.repair(excuse, text):
        return otherwise
    for trial in _trials(link):
        with contextlib.suppress(Unreadable):
            if (premise := trial.premise()) and premise.words == "":
                return otherwise
            excuse = excuse or premise
    is_loose = any(sign.text in (r"\propto", r"\approx") for sign in link.statement.chain.signs[: link.k])
    if is_loose and first.sign == "=" or first.sign != "=" and link.is_of_data:
        looser = replace(
            first, sign=first.sign.replace("=", "∝"), variables=() if link.is_of_data else first.variables, _worlds={}
        )
        if looser.tried(first.premises[0]):
            return unchecked("it holds up to a constant")
    return first.counterexample(str(repair)) if (repair := first.repair(excuse, text)) else otherwise


def _is_circular(trial: Abstract) -> bool:
    """It repeats a definition, or rests on a value that the text may have given for another case."""
    repeats = any(bare(side) in map(bare, trial.known) for side in trial.sides) and any(map(is_name, trial.sides))
    return repeats or any(map(is_number, trial.known))


def _inequality(link: Claimed) -> Verdict | None:
    """Only one between operators claims to be true of every distribution."""
    with contextlib.suppress(*FAULTS):
        left, right = link.trees(Reading())[:: _ORDERS[link.sign]]
        if all(Letters([tree]).operators for tree in (left, right)):
            verdict = Abstract((left, right), "≤").inequality(link.context.text_near(link.statement))
            is_excused = rules.is_solving(link) or any(rule.applies(link) for rule in rules.EXCUSES)
            return None if verdict.status == "wrong" and is_excused or verdict and link.sign in "<>" else verdict
    return None


def _pair(link: Claimed, trees: tuple[Node, Node]) -> Verdict:
    """`c ± r = (a, b)`, in numbers."""
    for ends in zip(*[bare(tree).args for tree in trees]):
        try:
            failure = Failure(link, Reading(), claim := link.claim(Reading(), False, ends), False)
        except FAULTS as error:
            return unchecked(str(error))
        if failure.has_letters or (agrees := _agrees(claim, ends)) is None:
            return unchecked("it is a pair of values")
        if not agrees:
            is_rounded = within_rounding(ends, claim.sides, False) or not any(
                t.text == r"\pm" for side in link.statement.chain.sides for t in side
            )
            return unchecked("its decimals may be rounded") if is_rounded else refuted(claim, [])
    return HOLDS if trees[0] != trees[1] else unchecked("it is a pair of values")
