"""The families of distributions, as data. Each entry lists itself in `family.FAMILIES`."""

from symbayes.distributions import compound, scalar, vector  # noqa: F401
