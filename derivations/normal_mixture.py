"""One mixture, by three methods. Each takes the same terms of the log density: as they are, maximised, or averaged."""

import symbayes as sb

model = sb.Model.parse("""
    w ~ Dirichlet(alpha*ones(K))
    z[i] ~ Categorical(w) for i in 1..n
    mu[k] ~ Normal(m, sd=s) for k in 1..K
    x[i] ~ Normal(mu[z[i]], sd=sigma) for i in 1..n
""")

notes = sb.Document("A mixture of normals")
notes.heading("Gibbs sampling").add(model.gibbs())
notes.heading("The posterior mode by EM").add(model.em("w", "mu"))
notes.heading("Mean field").add(model.variational())

if __name__ == "__main__":
    print(notes)
