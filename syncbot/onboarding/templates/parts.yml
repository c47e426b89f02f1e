# What the workflows share. Each part stands in for its name between two @ signs.

# From the tags in the actions' own repositories.
checkout: "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1"
download-artifact: "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1"
upload-artifact: "actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0"

planner: |
  runs-on: ubuntu-latest
  permissions:
    contents: read
    pull-requests: read
  outputs:
    matrix: ${{ steps.plan.outputs.matrix }}

hand-on-plan: |
  - uses: @upload-artifact@
    if: ${{ !cancelled() && steps.plan.outputs.matrix != '' }}
    with:
      name: syncbot-plan
      path: ${{ runner.temp }}/syncbot
      overwrite: true
      retention-days: 7

job: |
  job:
    name: ${{ matrix.job.name }}
    needs: plan
    if: ${{ !cancelled() && needs.plan.outputs.matrix != '' && needs.plan.outputs.matrix != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        job: ${{ fromJSON(needs.plan.outputs.matrix || '[]') }}
    runs-on: ${{ matrix.job.runs-on }}
    permissions:
      contents: read
    steps:
      - uses: @download-artifact@
        with:
          name: syncbot-plan
          path: ${{ runner.temp }}/syncbot
      @syncbot@
        with:
          command: run-job
          job: ${{ matrix.job.id }}
      - uses: @upload-artifact@
        if: ${{ !cancelled() }}
        with:
          name: syncbot-job-${{ matrix.job.id }}
          path: ${{ runner.temp }}/syncbot/jobs
          overwrite: true
          retention-days: 7

collect: |
  - uses: @download-artifact@
    with:
      name: syncbot-plan
      path: ${{ runner.temp }}/syncbot
  - uses: @download-artifact@
    with:
      pattern: syncbot-job-*
      merge-multiple: true
      path: ${{ runner.temp }}/syncbot/jobs

identity: |
  # What the default token pushes starts no other workflow. To change that, give a token or an App:
  # token: ${{ secrets.SYNCBOT_TOKEN }}
  # app-id: ${{ vars.SYNCBOT_APP_ID }}
  # app-private-key: ${{ secrets.SYNCBOT_APP_PRIVATE_KEY }}

keep-report: |
  - uses: @upload-artifact@
    if: ${{ !cancelled() }}
    with:
      name: syncbot-report
      path: ${{ runner.temp }}/syncbot/report.html
      if-no-files-found: ignore
      overwrite: true
