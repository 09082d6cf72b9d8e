"""A normal vector given a normal reading of it, in the form that inverts the reading's covariance and not its own."""

from __future__ import annotations

from dataclasses import replace

from symbayes.algebra.build import add, sub
from symbayes.algebra.constants import ZERO
from symbayes.algebra.matrices import Eye, Pick, det, dot, inverse, rows, scalar_part, transpose
from symbayes.algebra.multilinear import affine
from symbayes.algebra.nodes import Expr, Name
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import free, node
from symbayes.distributions.vector import MultivariateNormal
from symbayes.probability.draft import Draft, operation
from symbayes.probability.measure import Factor
from symbayes.probability.recognise import name_family
from symbayes.steps.display import Role, over, term, times
from symbayes.steps.step import Law


def design_of(prior: Factor, reading: Factor) -> Expr | None:
    """The matrix H, if both are normal and the reading's mean is Ht + c."""
    t = prior.span.variable
    if not all(f.law and f.law.family is MultivariateNormal for f in (prior, reading)) or not reading.law:
        return None
    line = None if t in free(reading.law["cov"]) else affine(reading.law["mean"], t)
    return line[0] if line and line[0] is not ZERO else None


def reads_entries(prior: Factor, reading: Factor) -> bool:
    """Whether the reading is some of the entries, or all of them with white noise, as in a Gaussian process."""
    if (design := design_of(prior, reading)) is None or not (prior.law and reading.law):
        return False
    white = [type(scalar_part(law["cov"])[1]) is Eye for law in (prior.law, reading.law)]
    return (
        type(design) is Pick or type(design) is Eye and white == [False, True] and "cov" in dict(prior.law.parameters)
    )


@operation
def by_gain(draft: Draft, prior: Factor, reading: Factor, named: bool) -> Factor:
    """The posterior. If `named`, it is in terms of the gain, as a Kalman filter has it."""
    design, t, z = design_of(prior, reading), prior.span.variable, reading.span.variable
    assert design and prior.law and reading.law
    mean, cov, expected = prior.law["mean"], prior.law["cov"], subs(reading.law["mean"], {t: prior.law["mean"]})
    whole = add(dot(design, cov, transpose(design)), reading.law["cov"])
    whole = Name("S", whole) if named else whole
    gain = dot(cov, transpose(design), inverse(whole))
    gain = Name("K", gain) if named else gain
    left = dot(sub(node(Eye, rows(t)), dot(gain, design)), cov) if named else sub(cov, dot(gain, design, cov))
    draft.know(Relation(det(e)) for e in (whole, left))
    before = MultivariateNormal(expected, cov=whole)
    draft.aside(
        "{} and {} are jointly normal, with the covariance {}, and {}.",
        t,
        z,
        dot(cov, transpose(design)),
        Law(z, (), before),
    )
    law = MultivariateNormal(add(mean, dot(gain, sub(z, expected))), cov=left)
    head = term(Role.POSTERIOR, [t], [z], over(times(reading.formula, prior.formula), before.density(z)))
    return name_family(draft, replace(prior, name=head), law, "The regression of one on the other leaves")
