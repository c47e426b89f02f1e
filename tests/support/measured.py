"""A job that is quick, yet measures real coverage of whichever tree it runs on."""

JOB = """
jobs:
  unit:
    run: coverage run --branch --source=. --omit=check.py check.py && coverage xml -q
    reports: coverage.xml
"""
BASE = {"check.py": "import calc\nassert calc.add(1, 2) == 3\n", "calc.py": "def add(a, b):\n    return a + b\n"}
HALF_TESTED = {"calc.py": BASE["calc.py"] + "\n\ndef sub(a, b):\n    return a - b\n"}
