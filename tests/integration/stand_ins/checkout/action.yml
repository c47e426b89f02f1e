name: checkout, from the double
description: Clones another repository's default branch.
inputs:
  repository: {description: OWNER/NAME.}
  path: {description: Where it goes.}
  persist-credentials: {description: Unused.}
runs:
  using: composite
  steps:
    - shell: bash
      env: {REPOSITORY: "${{ inputs.repository }}", TARGET: "${{ inputs.path }}"}
      run: git clone --quiet "$GITHUB_SERVER_URL/$REPOSITORY.git" "$TARGET"
