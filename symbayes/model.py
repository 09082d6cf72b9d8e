"""`Model`: a thin front over the questions."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Callable, Mapping
from typing import Any

from symbayes.algebra.build import frozen
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.errors import DoesNotExist, ModelError, NoClosedForm
from symbayes.joint.joint import Joint
from symbayes.joint.source import Source, from_mapping, from_text
from symbayes.numeric.search import strategy
from symbayes.numeric.space import described
from symbayes.questions import (
    asymptotics,
    comparison,
    conjugacy,
    default_priors,
    density,
    estimate,
    information,
    interval,
    marginal,
    moments,
    predictive,
    priors,
    probability,
    sampling,
    updating,
)
from symbayes.questions.work import Work, answered

QUESTIONS = (
    "marginal", "posterior", "predictive", "mean", "variance", "probability", "interval", "hdi", "mle", "map", "fisher",
    "jeffreys", "expansion", "normal_approximation", "conditional", "gibbs", "prior", "update", "filter", "conjugacy",
    "conjugate_prior", "sufficient_statistics", "exponential_family", "invariance", "prior_moments", "bayes_factor",
)  # fmt: skip


class Model:
    """A map from variables to distributions. Every question is checked numerically, unless `check=False`."""

    def __init__(self, model: Mapping[Any, Any], *, observe: Any = None, assume: Any = None) -> None:
        self._joint = Joint(
            default_priors.resolved(model if isinstance(model, Source) else from_mapping(model, observe, assume))
        )

    @classmethod
    def parse(cls, text: str, first_line: int = 1) -> Model:
        """A model from its text, which is never executed."""
        return cls(from_text(text, first_line))  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return "Model({" + ", ".join(f"{d.symbol}: {d.distribution}" for d in self._joint.source.declared) + "})"

    def __getstate__(self) -> bytes:
        return frozen(self._joint)

    def __setstate__(self, state: bytes) -> None:
        self._joint = pickle.loads(state)

    def _ask(self, title: str, question: Callable[..., Answer], check: bool, *args: Any, **options: Any) -> Derivation:
        return answered(Work(self._joint, title, check), question, *args, **options)

    def _ask_likelihood(
        self, title: str, question: Callable[..., Answer], check: bool, given: Any, *args: Any
    ) -> Derivation:
        """Priors are ignored. Their ranges may help to find a formula, but not change where the maximum is."""
        work, variables = estimate.without_priors(self._joint, given, title, check)
        try:
            return answered(work, question, variables, *args)
        except NoClosedForm as error:
            if not any(v.constraints for v in self._joint.unknowns):
                raise
            ranged, variables = estimate.without_priors(self._joint, given, title, check, ranges=True)
            with contextlib.suppress(NoClosedForm, DoesNotExist):
                if estimate.is_global(found := answered(ranged, question, variables, *args), error.derivation):
                    return found
            raise error from None

    def marginal(self, *, check: bool = True) -> Derivation:
        """The marginal density of the data."""
        return self._ask("Marginal density", marginal.marginal, check)

    def posterior(self, *variables: Any, name: str = "u", check: bool = True) -> Derivation:
        """The posterior density of these variables, or of one expression in them, which is then called `name`."""
        return self._ask("Posterior", density.posterior, check, *variables, name=name)

    def predictive(self, *data: Any, check: bool = True, **constants: Any) -> Derivation:
        """The density of one more observation; `n=1` changes the constant `n` for it."""
        return answered(Work(self._joint, "Predictive density", check), predictive.predictive, data, constants)

    def mean(self, g: Any = None, *, check: bool = True) -> Derivation:
        """The posterior mean of an expression."""
        return self._ask("Posterior mean", moments.mean, check, g)

    def variance(self, g: Any = None, *, check: bool = True) -> Derivation:
        """The posterior variance of an expression."""
        return self._ask("Posterior variance", moments.variance, check, g)

    def probability(self, condition: Any, *, check: bool = True) -> Derivation:
        """The posterior probability of a condition such as `p > 1/2`."""
        return self._ask("Posterior probability", probability.probability, check, condition)

    def interval(self, g: Any = None, level: Any = 0.95, *, check: bool = True) -> Derivation:
        """The equal-tailed credible interval."""
        return self._ask("Credible interval", interval.interval, check, g, level=level)

    def mle(self, *parameters: Any, check: bool = True) -> Derivation:
        """The maximum likelihood estimate."""
        return self._ask_likelihood("Maximum likelihood", estimate.mle, check, parameters)

    def map(self, *variables: Any, check: bool = True) -> Derivation:
        """The maximum a posteriori estimate; other unknowns are integrated out."""
        return self._ask("Maximum a posteriori", estimate.map_estimate, check, *variables)

    def fisher(self, *parameters: Any, check: bool = True) -> Derivation:
        """The Fisher information in all the data."""
        return self._ask_likelihood("Fisher information", information.fisher, check, parameters)

    def jeffreys(self, *parameters: Any, check: bool = True) -> Derivation:
        """Jeffreys' prior, up to a constant."""
        return self._ask_likelihood("Jeffreys' prior", information.jeffreys, check, parameters)

    def expansion(self, *parameters: Any, check: bool = True) -> Derivation:
        """The log-likelihood to second order about the MLE."""
        return self._ask_likelihood("Second-order expansion", asymptotics.expansion, check, parameters)

    def normal_approximation(
        self, *parameters: Any, information: str = "expected", at: str = "mle", check: bool = True
    ) -> Derivation:
        """The normal density at the MLE, with the "expected" or "observed" information; `at="map"` is Laplace's."""
        if information not in ("expected", "observed") or at not in ("mle", "map"):
            raise ModelError('`information` is "expected" or "observed", and `at` is "mle" or "map"')
        title, question = "Normal approximation", asymptotics.normal_approximation
        if at == "mle":
            return self._ask_likelihood(title, question, check, parameters, information, at)
        work = Work(self._joint, title, check)
        return answered(work, question, estimate.map_variables(work, parameters), "observed", at)

    def conditional(self, variable: Any, *, check: bool = True) -> Derivation:
        """The full conditional of one unknown, given the data and all the others."""
        joint, t = sampling.given_the_rest(self._joint, variable)
        return answered(Work(joint, "Full conditional", check), sampling.conditional, t)

    def gibbs(self, *, check: bool = True) -> dict[str, Derivation]:
        """The full conditional of each unknown, by name."""
        Work(self._joint, "", check).need_unknowns()
        return {v.name.name: self.conditional(v.name.name, check=check) for v in self._joint.unknowns}

    def log_posterior(self, mapping: Mapping[Any, Any] | None = None, /, **values: Any) -> sampling.LogPosterior:
        """The log posterior and its gradient for these data and constants, for samplers and optimisers."""
        return sampling.LogPosterior(self._joint, {**(mapping or {}), **values})

    def strategy(self) -> Any:
        """A Hypothesis strategy for dicts of values of all the model's symbols that meet its facts."""
        space = self._joint.space(self._joint.facts).covering(())
        return strategy(space).map(lambda point: described(point, space.symbols))

    def hdi(self, g: Any = None, level: Any = 0.95, *, check: bool = True) -> Derivation:
        """The highest-density interval: the shortest one with this probability."""
        return self._ask("Highest-density interval", interval.hdi, check, g, level=level)

    def prior(self, variable: Any = None, *, check: bool = True) -> Derivation:
        """The density of one unknown before the data, with the others integrated out."""
        return answered(Work(priors.before_the_data(self._joint, variable), "Prior", check), priors.prior)

    def update(self, *, check: bool = True) -> Derivation:
        """The posterior after one more observation, with the present posterior as its prior."""
        return self._ask("Updated posterior", updating.update, check)

    def filter(self, state: Any = None, *, check: bool = True) -> Derivation:
        """One predict and one update step for a state; with normal distributions, the Kalman filter."""
        return self._ask("Filtered state", updating.filter_step, check, state)

    def bayes_factor(self, other: Model | str, prior_odds: Any = None, *, check: bool = True) -> Derivation:
        """The evidence for this model against another; with `prior_odds`, the posterior odds."""
        rival = other if isinstance(other, Model) else Model.parse(other)
        title = "Bayes factor" if prior_odds is None else "Posterior odds"
        return self._ask(title, comparison.bayes_factor, check, rival._joint, prior_odds)

    def conjugacy(self, variable: Any = None, *, check: bool = True) -> Derivation:
        """A dict: whether the prior is `conjugate`, its updated parameters, and its equivalent `sample_size`."""
        return self._ask("Update of the hyperparameters", conjugacy.conjugacy, check, variable)

    def conjugate_prior(self, *parameters: Any, check: bool = True) -> Derivation:
        """The kernel of the likelihood's conjugate prior."""
        return self._ask_likelihood("Conjugate prior", conjugacy.conjugate_prior, check, parameters)

    def sufficient_statistics(self, *parameters: Any, check: bool = True) -> Derivation:
        """A tuple of statistics that are jointly sufficient."""
        return self._ask_likelihood("Sufficient statistics", conjugacy.sufficient_statistics, check, parameters)

    def exponential_family(self, *parameters: Any, check: bool = True) -> Derivation:
        """A dict of `h`, `T`, `eta` and `A`, for the density h·exp(Σ ηT - A)."""
        return self._ask_likelihood("Exponential-family form", conjugacy.exponential_family, check, parameters)

    def invariance(self, parameter: Any, g: Any, name: str = "u", *, check: bool = True) -> Derivation:
        """Jeffreys' prior for `name` = g, by both routes, and what becomes of the flat prior."""
        return self._ask_likelihood("Jeffreys' prior", priors.invariance, check, [parameter], g, name)

    def prior_moments(self, *, check: bool = True) -> Derivation:
        """Bayes's own question: the moments of the prior, read from the marginal of a binomial count."""
        return self._ask("Moments of the prior", priors.prior_moments, check)
