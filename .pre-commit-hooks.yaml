- id: symbayes-check
  name: symbayes check
  description: Find wrong formulas in notes.
  entry: symbayes check
  language: python
  files: \.(tex|md|qmd|Rmd|ipynb)$
  require_serial: true
- id: symbayes-fill
  name: symbayes fill --check
  description: Fail where a generated derivation is out of date.
  entry: symbayes fill --check
  language: python
  files: \.(tex|md|qmd|Rmd)$
