"""Verifying formulas: one at a time, or all those in an author's notes."""
