# Checks a pull request again when a maintainer's comment asks. The condition below only saves runner time:
# syncbot reads the comments itself, and decides whose commands count.
name: syncbot command

on:
  issue_comment:
    types: [created]

permissions: {}

jobs:
  plan:
    name: plan
    if: >-
      github.event.issue.pull_request && github.event.issue.state == 'open'
      && (contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)
      || github.event.comment.user.login == github.event.issue.user.login)
      && !startsWith(github.event.comment.body, '<!-- syncbot')
      && (contains(github.event.comment.body, '/syncbot ')
      || contains(github.event.comment.body, '/ok to test ')
      || contains(github.event.comment.body, 'pre-commit.ci '))
    @planner@
    steps:
      @syncbot@
        id: plan
        with:
          command: plan
          args: --if-asked
          pr: ${{ github.event.issue.number }}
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
    steps:
      @collect@
      @syncbot@
        with:
          command: publish
          pr: ${{ github.event.issue.number }}
          @identity@
      @keep-report@
