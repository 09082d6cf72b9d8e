"""The linear model in matrix notation."""

import sympy as sp

import symbayes as sb

n, k, v, g, tau, a0, c0 = sp.symbols("n k v g tau a0 c0")
X, L = sp.MatrixSymbol("X", n, k), sp.MatrixSymbol("Lambda0", k, k)
beta, m, y = sp.MatrixSymbol("beta", k, 1), sp.MatrixSymbol("m", k, 1), sp.MatrixSymbol("y", n, 1)
response = {y: sb.MultivariateNormal(X * beta, cov=v * sp.Identity(n))}
scale_free = {v: sb.Proportional(1 / v, 0, sp.oo)}

notes = sb.Document("Regression")
plain = sb.Model(response)
notes.heading("Least squares").add(plain.mle(beta, v), plain.fisher(beta))

ridge = sb.Model({beta: sb.MultivariateNormal(0, cov=tau**2 * sp.Identity(k)), **response})
notes.heading("Known variance, and ridge regression").add(ridge.posterior(), ridge.map(beta))

reference = sb.Model({**scale_free, beta: sb.Flat(), **response})
notes.heading("The reference prior").add(reference.posterior(beta), reference.predictive())

conjugate = sb.Model({v: sb.InverseGamma(a0, c0), beta: sb.MultivariateNormal(m, precision=L / v), **response})
notes.heading("The normal-inverse-gamma prior").add(conjugate.posterior(), conjugate.marginal())

zellner = sb.Model({**scale_free, beta: sb.MultivariateNormal(0, cov=g * v * (X.T * X).I), **response})
notes.heading("Zellner's g-prior").add(zellner.mean(beta))

if __name__ == "__main__":
    print(notes)
