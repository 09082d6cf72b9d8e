- id: symbayes-check
  name: symbayes check
  description: Find wrong formulas in notes.
  entry: symbayes check
  language: python
  files: (?i)\.(tex|md|markdown|qmd|rmd|ipynb)$
  require_serial: true
- id: symbayes-fill
  name: symbayes fill --check
  description: Fail where a generated derivation is out of date.
  entry: symbayes fill --check
  language: python
  # A block goes stale with its model and its data too, whatever those files are called.
  args: ["."]
  pass_filenames: false
  always_run: true
