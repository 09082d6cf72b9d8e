"""Estimators over repeated samples, and the best action under a loss."""

import symbayes as sb

uniform = sb.Model.parse("x[i] ~ Uniform(0, theta) for i in 1..n")
notes = sb.Document("Estimators and decisions")
notes.heading("Two estimators of an end")
notes.add(uniform.mse("2*x_bar", "theta"))
notes.add(uniform.mse(uniform.mle("theta"), "theta"))

counts = sb.Model.parse("lambda ~ Gamma(a, rate=b); x[i] ~ Poisson(lambda) for i in 1..n")
notes.heading("A bound on the variance")
notes.add(counts.cramer_rao("exp(-lambda)"))

notes.heading("Bayes estimators")
notes.add(counts.bayes_estimator("(d - lambda)^2/lambda"))
notes.add(counts.bayes_estimator("abs(d - lambda)"))

notes.heading("Risk and Bayes risk")
notes.add(counts.bayes_risk("x_bar", "(d - lambda)^2"))

notes.heading("A likelihood ratio")
notes.add(sb.Model.parse("x[i] ~ Normal(mu, var=v) for i in 1..n").likelihood_ratio("mu == mu0", "mu", "v"))

if __name__ == "__main__":
    print(notes)
