# syncbot tests the library that it ships. Try it with `syncbot check --base HEAD~1`.
jobs:
  library:
    matrix:
      python: ["3.11", "3.13"]
      jax: ["0.10.2", "0.12.1"]
      device: [cpu, gpu]
      exclude:
        - {python: "3.11", jax: "0.12.1"} # which needs a newer Python
        - {python: "3.13", jax: "0.10.2"}
      include:
        - {device: gpu, extras: "[cuda13]"}
        - {python: "3.13", jax: "0.11.2", device: cpu}
    inputs: [/library/] # so a change to the bot runs none of these
    install:
      - ./library[test]
      - jax${{ matrix.extras }}==${{ matrix.jax }}
    run: cd library && pytest -q --cov=jaxweave --cov-branch --cov-report=xml --junitxml=junit.xml
    reports: [library/coverage.xml, library/junit.xml]
    timeout-minutes: 30
    if-unavailable: skip
    # With no GPU runner of our own, those jobs show as not run here, instead of queueing for a day.
    runs-on: ubuntu-latest

coverage:
  project: {target: auto, threshold: 0.5%}
  patch: {target: 80%}
