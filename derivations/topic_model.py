"""Latent Dirichlet allocation, with the proportions and the topics integrated out."""

import symbayes as sb

model = sb.Model.parse("""
    theta[d] ~ Dirichlet(alpha*ones(K)) for d in 1..D
    phi[k] ~ Dirichlet(eta*ones(V)) for k in 1..K
    z[d, i] ~ Categorical(theta[d]) for d in 1..D, i in 1..N[d]
    w[d, i] ~ Categorical(phi[z[d, i]]) for d in 1..D, i in 1..N[d]
""")

notes = sb.Document("Collapsed Gibbs sampling for a topic model")
notes.text("Each word of each document has a topic. Only those labels are sampled.")
notes.add(model.gibbs(collapse=["theta", "phi"]))

if __name__ == "__main__":
    print(notes)
