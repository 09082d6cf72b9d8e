"""Documents and figures, and keeping derivations current in an author's own files."""
