"""The steps are checked only where the joint density is positive. This checks that a conditional is 0 elsewhere."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace

import numpy as np

from symbayes.algebra.relations import holds
from symbayes.errors import CheckFailed
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Unevaluable
from symbayes.numeric.space import described
from symbayes.probability.kernels import Member
from symbayes.probability.measure import Factor
from symbayes.probability.network import Network
from symbayes.probability.setting import Setting
from symbayes.render.terminal import words
from symbayes.steps.step import say

POINTS = 3


def check_range(setting: Setting, net: Network, m: Member, density: Factor) -> None:
    """The member is moved over its own range, with no regard to the other variables."""
    space = setting.space
    free_space = replace(space, facts=m.facts.without(lambda r: r in setting.tried_where), irregular=True)
    with np.errstate(all="ignore"), contextlib.suppress(Unevaluable):
        for point, seed in itertools.product(space.points(POINTS), range(POINTS)):
            other = free_space.moved(point, [m.t], seed)
            own = holds((*m.plates.constraints, *m.span.constraints))
            if other is None or not Floats(other).value(own) or not Floats(point).log(net.whole)[1] > -np.inf:
                continue
            floats = Floats(other)
            allowed = floats.value(holds(density.constraints)) and floats.log(density.formula)[1] > -np.inf
            if bool(allowed) != bool(floats.log(net.whole)[1] > -np.inf):
                raise CheckFailed(
                    words(say("the range of {} is wrong at {}, which is a bug in symbayes", m.t, str(described(other))))
                )
