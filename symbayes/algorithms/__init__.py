"""Gibbs samplers, EM and mean field: their derivations, the NumPy code that these come to, and running it."""
