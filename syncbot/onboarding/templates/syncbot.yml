# @purpose@
# plan and job run the project's code and can only read. publish can write, and runs none of it.
name: syncbot

on:
  @triggers@

permissions: {}

concurrency:
  group: syncbot-${{ github.event_name == 'push' && 'baseline' || 'sync' }}

jobs:
  plan:
    name: plan
    @planner@
    steps:
      @syncbot@
        id: plan
        with:
          command: plan
          args: ${{ github.event_name == 'push' && '--baseline' || '' }}
      @hand-on-plan@

  @job@

  publish:
    name: publish
    needs: [plan, job]
    if: ${{ !cancelled() && needs.plan.outputs.matrix != '' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      issues: write
      pull-requests: write
      statuses: write
    steps:
      @collect@
      @syncbot@
        with:
          command: publish
          @identity@
      @keep-report@
