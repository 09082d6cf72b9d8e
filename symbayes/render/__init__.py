"""One layout of formulas and pages, and a small writer for each format."""
