"""A derivation as plain data: what the renderers print is what the checker checks."""
