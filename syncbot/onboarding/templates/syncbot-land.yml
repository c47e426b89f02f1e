# Tests and lands the first pull request that is labelled and approved. Each run lands one.
name: syncbot land

on:
  schedule:
    - cron: "@minute@ * * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: syncbot-land

jobs:
  plan:
    name: plan
    @planner@
    steps:
      @syncbot@
        id: plan
        with:
          command: plan
          args: --land
      @hand-on-plan@

  @job@

  publish:
    name: publish
    needs: [plan, job]
    if: ${{ !cancelled() && needs.plan.outputs.matrix != '' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
      statuses: write
      checks: read
    steps:
      @collect@
      @syncbot@
        with:
          command: publish
          @identity@
      @keep-report@
