"""`Model`, whose methods are the questions. One that takes `check` is on the command line and in `fill` too."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec

from symbayes.algebra.nodes import Expr
from symbayes.algebra.trees import frozen
from symbayes.calculus.integrate import area_under
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.distributions.family import Summary
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.kernel import factorised
from symbayes.joint.source import Formula, Source, from_mapping, from_text
from symbayes.numeric.search import values_for
from symbayes.probability.setting import Setting
from symbayes.questions import (
    asymptotics,
    bounds,
    comparison,
    conjugacy,
    decisions,
    distribution,
    estimators,
    information,
    interval,
    jeffreys,
    marginal,
    moments,
)
from symbayes.questions.asking import Question, answered
from symbayes.questions.conditional import Collapse, full_conditional
from symbayes.questions.criteria import criteria
from symbayes.questions.estimate import estimate, map_variables, of_functions
from symbayes.questions.estimators import Estimator
from symbayes.questions.given import Given, random_quantity
from symbayes.questions.groups import estimate_of_member, indexed_parameter
from symbayes.questions.log_density import LogPosterior
from symbayes.questions.parameters import is_function, of_likelihood, parameters_in
from symbayes.questions.posterior import posterior_density
from symbayes.questions.predictive import predictive_density
from symbayes.questions.probability import probability_of
from symbayes.questions.statement import state_model
from symbayes.questions.updating import filter_step, updated_posterior

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

    from symbayes.algorithms.em import EM
    from symbayes.algorithms.gibbs import Gibbs
    from symbayes.algorithms.variational import Variational

P = ParamSpec("P")


class Model:
    """A map from variables to distributions. Every question is checked numerically, unless `check=False`."""

    def __init__(self, model: Mapping[Expr, Any] | Source, *, observe: object = None, assume: object = None) -> None:
        source = model if isinstance(model, Source) else from_mapping(model, observe, assume)
        if not source.declared:
            raise ModelError("the model is empty; write a statement such as `x ~ Normal(mu, sd=sigma)`")
        self._joint = Joint(jeffreys.resolved(factorised(source, area_under)), area_under)

    @classmethod
    def parse(cls, text: str, first_line: int = 1) -> Model:
        """A model from its text, which is never executed."""
        return cls(from_text(text, first_line))

    def __repr__(self) -> str:
        return "Model({" + ", ".join(f"{d.symbol}: {d.distribution}" for d in self._joint.source.declared) + "})"

    def _repr_markdown_(self) -> str:
        state_model(q := Question(Setting.of(self._joint)))
        return q.finished("Model", Answer(None)).markdown()

    @property
    def source(self) -> Source:
        return self._joint.source

    def __getstate__(self) -> bytes:
        return frozen(self._joint)

    def __setstate__(self, state: bytes) -> None:
        self._joint = pickle.loads(state)

    def _ask(
        self,
        title: str,
        check: bool,
        body: Callable[Concatenate[Question, P], Answer],
        *args: P.args,
        **options: P.kwargs,
    ) -> Derivation:
        return answered(title, Setting.of(self._joint, check), body, *args, **options)

    def marginal(self, *, check: bool = True) -> Derivation:
        """The marginal density of the data."""
        return self._ask("Marginal density", check, marginal.marginal_density)

    def posterior(self, *variables: Formula, name: str = "u", check: bool = True) -> Derivation:
        """The posterior density of these variables, or of one expression, which is then called `name`."""
        return self._ask("Posterior", check, posterior_density, variables, name)

    def predictive(self, *data: Formula, check: bool = True, **constants: Formula) -> Derivation:
        """The density of one more observation; `n=1` changes the constant `n` for it."""
        return answered(
            "Predictive density", Setting.of(self._joint.by_units(), check), predictive_density, data, constants
        )

    def _property(
        self,
        noun: str,
        given: Given,
        check: bool,
        body: Callable[..., Answer],
        *quantities: Estimator | None,
        **options: Any,
    ) -> Derivation:
        if given is None and any(isinstance(g, Derivation) for g in quantities):  # over repeated samples
            given = [v.name.name for v in self._joint.unknowns]
        title = f"Posterior {noun}" if given is None and self._joint.unknowns else noun.capitalize()
        return self._ask(
            title, check, lambda q: body(q, *[random_quantity(q, g, given) for g in quantities], given=given, **options)
        )

    def mean(self, g: Estimator | None = None, *, given: Given = None, check: bool = True) -> Derivation:
        """The mean of an expression. `given` lists variables, conditions and equations, in place of the data."""
        return self._property("mean", given, check, moments.mean_or_variance, g, summary=Summary.MEAN)

    def variance(self, g: Estimator | None = None, *, given: Given = None, check: bool = True) -> Derivation:
        """The variance of an expression."""
        return self._property("variance", given, check, moments.mean_or_variance, g, summary=Summary.VARIANCE)

    def covariance(self, g: Estimator, h: Estimator, *, given: Given = None, check: bool = True) -> Derivation:
        """The covariance of two expressions."""
        return self._property("covariance", given, check, moments.covariance, g, h)

    def correlation(self, g: Estimator, h: Estimator, *, given: Given = None, check: bool = True) -> Derivation:
        """The correlation of two expressions."""
        return self._property("correlation", given, check, moments.correlation, g, h)

    def skewness(self, g: Formula | None = None, *, given: Given = None, check: bool = True) -> Derivation:
        """The third central moment, over the cube of the standard deviation."""
        return self._property("skewness", given, check, moments.skewness, g)

    def mgf(
        self, g: Formula | None = None, name: Formula = "t", *, given: Given = None, check: bool = True
    ) -> Derivation:
        """The moment generating function, in the variable `name`."""
        return self._property("moment generating function", given, check, moments.generating_function, g, name=name)

    def probability(self, condition: Formula, *, given: Given = None, check: bool = True) -> Derivation:
        """The probability of a condition such as `p > 1/2`."""
        return self._property("probability", given, check, probability_of, condition=condition)

    def distribution(
        self, g: Estimator | None = None, name: Formula = "u", *, given: Given = None, check: bool = True
    ) -> Derivation:
        """The density or mass function of an expression, in the variable `name`, and its family."""
        return self._property("distribution", given, check, distribution.distribution, g, name=name)

    def cdf(
        self, g: Estimator | None = None, name: Formula = "u", *, given: Given = None, check: bool = True
    ) -> Derivation:
        """The probability that an expression is at most `name`."""
        return self._property("distribution function", given, check, distribution.distribution_function, g, name=name)

    def quantile(self, g: Formula | None, level: Formula, *, given: Given = None, check: bool = True) -> Derivation:
        """The least value at which the distribution function reaches the level."""
        return self._property("quantile", given, check, distribution.quantile, g, probability=level)

    def median(self, g: Formula | None = None, *, given: Given = None, check: bool = True) -> Derivation:
        """The quantile at one half."""
        return self._property("median", given, check, distribution.quantile, g, probability="1/2")

    def mode(self, g: Formula | None = None, *, given: Given = None, check: bool = True) -> Derivation:
        """Where the density of an expression is largest."""
        return self._property("mode", given, check, distribution.mode, g)

    def entropy(self, g: Formula | None = None, *, given: Given = None, check: bool = True) -> Derivation:
        """The entropy of an expression, in nats."""
        return self._property("entropy", given, check, distribution.entropy_of, g)

    def interval(self, g: Formula | None = None, level: Formula = 0.95, *, check: bool = True) -> Derivation:
        """The equal-tailed credible interval."""
        return self._ask("Credible interval", check, interval.equal_tailed, g, level)

    def hdi(self, g: Formula | None = None, level: Formula = 0.95, *, check: bool = True) -> Derivation:
        """The highest-density interval: the shortest one with this probability."""
        return self._ask("Highest-density interval", check, interval.highest_density, g, level)

    def mle(self, *parameters: Formula, check: bool = True) -> Derivation:
        """The maximum likelihood estimate, of parameters or of functions of them."""
        if name := indexed_parameter(self._joint, parameters):
            return self._ask("Maximum likelihood", check, estimate_of_member, name)
        if any(is_function(self._joint, g) for g in parameters):
            inside = dict.fromkeys(t for g in parameters for t in parameters_in(self._joint, g))
            return of_likelihood(
                "Maximum likelihood", self._joint, list(inside), check, partial(of_functions, given=parameters)
            )
        return of_likelihood("Maximum likelihood", self._joint, parameters, check, estimate)

    def map(self, *variables: Formula, check: bool = True) -> Derivation:
        """The maximum a posteriori estimate; other unknowns are integrated out."""
        return self._ask("Maximum a posteriori", check, lambda q: estimate(q, map_variables(q, variables), prior=True))

    def bias(self, estimator: Estimator, of: Formula, *, check: bool = True) -> Derivation:
        """The mean of an estimator over repeated samples, minus what it estimates."""
        return self._ask("Bias", check, estimators.bias, estimator, of)

    def mse(self, estimator: Estimator, of: Formula, *, check: bool = True) -> Derivation:
        """The mean squared error of an estimator over repeated samples."""
        return self._ask("Mean squared error", check, estimators.mean_squared_error, estimator, of)

    def risk(self, estimator: Estimator, loss: Formula, action: Formula = "d", *, check: bool = True) -> Derivation:
        """The expected loss of an estimator, given the parameters."""
        return self._ask("Risk", check, estimators.risk, estimator, loss, action)

    def bayes_risk(
        self, estimator: Estimator, loss: Formula, action: Formula = "d", *, check: bool = True
    ) -> Derivation:
        """The risk, averaged over the prior."""
        return self._ask("Bayes risk", check, estimators.bayes_risk, estimator, loss, action)

    def bayes_estimator(self, loss: Formula, action: Formula = "d", *, check: bool = True) -> Derivation:
        """The action of least posterior expected loss."""
        return self._ask("Bayes estimator", check, decisions.bayes_estimator, loss, action)

    def cramer_rao(self, of: Formula, *, check: bool = True) -> Derivation:
        """The least variance that an unbiased estimator of this expression can have."""
        body = partial(bounds.cramer_rao, of=of)
        return of_likelihood("Cramér-Rao bound", self._joint, parameters_in(self._joint, of), check, body)

    def delta_method(self, of: Formula, name: Formula = "u", *, check: bool = True) -> Derivation:
        """The normal density, in `name`, that the MLE of this expression has in a large sample."""
        body = partial(bounds.delta_method, of=of, name=name)
        return of_likelihood("Delta method", self._joint, parameters_in(self._joint, of), check, body)

    def information_criteria(self, *parameters: Formula, check: bool = True) -> Derivation:
        """The largest `log_likelihood`, with `AIC` and `BIC`."""
        return of_likelihood("Information criteria", self._joint, parameters, check, criteria)

    def laplace_evidence(self, *, check: bool = True) -> Derivation:
        """Laplace's approximation to the marginal density of the data."""
        return self._ask("Approximate evidence", check, asymptotics.laplace_evidence)

    def likelihood_ratio(self, hypothesis: Formula, *parameters: Formula, check: bool = True) -> Derivation:
        """The likelihood's maximum under a hypothesis such as `mu == 0`, over its maximum without it."""
        body = partial(bounds.likelihood_ratio, hypothesis=hypothesis)
        return of_likelihood("Likelihood ratio", self._joint, parameters, check, body)

    def fisher(self, *parameters: Formula, check: bool = True) -> Derivation:
        """The Fisher information in all the data."""
        return of_likelihood("Fisher information", self._joint, parameters, check, information.fisher)

    def jeffreys(self, *parameters: Formula, check: bool = True) -> Derivation:
        """Jeffreys' prior, up to a constant."""
        return of_likelihood("Jeffreys' prior", self._joint, parameters, check, jeffreys.jeffreys)

    def expansion(self, *parameters: Formula, check: bool = True) -> Derivation:
        """The log-likelihood to second order about the MLE."""
        return of_likelihood("Second-order expansion", self._joint, parameters, check, asymptotics.expansion)

    def normal_approximation(
        self, *parameters: Formula, information: Literal["expected", "observed"] = "expected",
        at: Literal["mle", "map"] = "mle", check: bool = True,
    ) -> Derivation:  # fmt: skip
        """The normal density at the MLE, with the "expected" or "observed" information; `at="map"` is Laplace's."""
        if information not in ("expected", "observed") or at not in ("mle", "map"):
            raise ModelError('`information` is "expected" or "observed", and `at` is "mle" or "map"')
        title, body = "Normal approximation", asymptotics.normal_approximation
        if at == "mle":
            return of_likelihood(
                title, self._joint, parameters, check, partial(body, expected=information == "expected")
            )
        return self._ask(title, check, lambda q: body(q, map_variables(q, parameters), expected=False, prior=True))

    def conditional(self, variable: Formula, *, collapse: Collapse = None, check: bool = True) -> Derivation:
        """The full conditional of one unknown or member, given all else but what `collapse` integrates out."""
        return self._ask("Full conditional", check, full_conditional, variable, collapse)

    def gibbs(self, *, collapse: Collapse = None, check: bool = True) -> Gibbs:
        """The Gibbs sampler: every full conditional, with what `collapse` names integrated out."""
        from symbayes.algorithms.gibbs import Gibbs  # the algorithms load SciPy, which most questions do without

        return Gibbs(self._joint, check, collapse)

    def em(self, *parameters: Formula, check: bool = True) -> EM:
        """The EM algorithm for these parameters, with the other unknowns latent. One with a prior gets its MAP."""
        from symbayes.algorithms.em import em_for

        return em_for(self._joint, check, parameters)

    def variational(self, *, check: bool = True) -> Variational:
        """The mean-field updates, with a factor for each member of each unknown, and the ELBO."""
        from symbayes.algorithms.variational import Variational

        return Variational(self._joint, check)

    def prior(self, variable: Formula | None = None, *, check: bool = True) -> Derivation:
        """The density of one unknown before the data, with the others integrated out."""
        return self._ask("Prior", check, marginal.prior_density, variable)

    def update(self, *, check: bool = True) -> Derivation:
        """The posterior after one more observation, with the present posterior as its prior."""
        return self._ask("Updated posterior", check, updated_posterior)

    def filter(self, state: Formula | None = None, *, check: bool = True) -> Derivation:
        """One predict and one update step for a state; with normal distributions, the Kalman filter."""
        return self._ask("Filtered state", check, filter_step, state)

    def bayes_factor(self, other: Model | str, prior_odds: Formula | None = None, *, check: bool = True) -> Derivation:
        """The evidence for this model against another; with `prior_odds`, the posterior odds."""
        rival = other if isinstance(other, Model) else Model.parse(other)
        title = "Bayes factor" if prior_odds is None else "Posterior odds"
        return self._ask(title, check, comparison.bayes_factor, rival._joint, prior_odds)

    def conjugacy(self, variable: Formula | None = None, *, check: bool = True) -> Derivation:
        """Whether the prior is `conjugate`, its updated parameters, and its equivalent `sample_size`."""
        return self._ask("Update of the hyperparameters", check, conjugacy.conjugacy, variable)

    def conjugate_prior(self, *parameters: Formula, check: bool = True) -> Derivation:
        """The kernel of the likelihood's conjugate prior."""
        return of_likelihood("Conjugate prior", self._joint, parameters, check, conjugacy.conjugate_prior)

    def sufficient_statistics(self, *parameters: Formula, check: bool = True) -> Derivation:
        """Statistics that are jointly sufficient."""
        return of_likelihood("Sufficient statistics", self._joint, parameters, check, conjugacy.sufficient_statistics)

    def exponential_family(self, *parameters: Formula, check: bool = True) -> Derivation:
        """The `h`, `T`, `eta` and `A` of the density h*exp(eta*T - A)."""
        return of_likelihood("Exponential-family form", self._joint, parameters, check, conjugacy.exponential_family)

    def invariance(self, parameter: Formula, g: Formula, name: str = "u", *, check: bool = True) -> Derivation:
        """Jeffreys' prior for `name` = g, by both routes, and what becomes of the flat prior."""
        return of_likelihood(
            "Jeffreys' prior", self._joint, [parameter], check, partial(jeffreys.invariance, given=g, name=name)
        )

    def prior_moments(self, *, check: bool = True) -> Derivation:
        """Bayes's own question: the moments of the prior, read from the marginal of a binomial count."""
        return self._ask("Moments of the prior", check, marginal.moments_of_prior)

    def log_posterior(self, mapping: Mapping[Any, Any] | None = None, /, **values: Any) -> LogPosterior:
        """The log posterior and its gradient for these data and constants, for samplers and optimisers."""
        return LogPosterior(self._joint, {**(mapping or {}), **values})

    def simulate(
        self, mapping: Mapping[Any, Any] | None = None, /, *, seed: Any = None, **values: Any
    ) -> dict[str, Any]:
        """One draw of each variable that is given no value, for these values of the constants."""
        from symbayes.algorithms.algorithm import generator
        from symbayes.algorithms.simulate import simulate

        return simulate(self._joint, {**(mapping or {}), **values}, generator(seed))

    def strategy(self) -> SearchStrategy[dict[str, Any]]:
        """A Hypothesis strategy for dicts of values of all the model's symbols that meet its facts."""
        return values_for(self._joint.space(self._joint.facts).covering(()))
