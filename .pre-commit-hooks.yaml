- id: eval-regression
  name: validate and guard the evals
  description: Refuses a commit that breaks or weakens an eval suite. It calls no model.
  language: python
  entry: python -I -m eval_regression.cli.hook
  # pre-commit passes no deleted file, and deleting a suite is what the guard must see.
  always_run: true
  require_serial: true
  stages: [pre-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
