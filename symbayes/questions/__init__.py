"""A file for each question. Questions know no LaTeX."""
