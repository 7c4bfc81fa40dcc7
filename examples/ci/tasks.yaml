# crewhand batch tasks.yaml --out results --permissions auto --apply
defaults:
  agent: coder
  timeout: 20m
  protect: tests/

tasks:
  - id: fix-dates
    task: Make the date tests pass
    check: pytest tests/test_dates.py

  - id: types
    each_file: src/**/*.py
    task: Add type hints to {{item}}, and change nothing else
    check: mypy --strict {{item}}

  - id: changelog
    after: [fix-dates, types]
    task: Add a line to CHANGELOG.md about the date fix and the type hints

# Runs on the combined tree, after --apply.
check: pytest
