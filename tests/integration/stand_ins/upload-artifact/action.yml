name: upload-artifact, to a folder
description: Like the real one, it leaves out hidden files, and keeps neither modes nor links.
inputs:
  name: {description: The artifact.}
  path: {description: A file or a folder.}
  overwrite: {description: Unused.}
  retention-days: {description: Unused.}
  if-no-files-found: {description: Unused.}
runs:
  using: composite
  steps:
    - shell: bash
      env: {NAME: "${{ inputs.name }}", SOURCE: "${{ inputs.path }}"}
      run: |
        [ -e "$SOURCE" ] || exit 0
        target=$ARTIFACTS/$GITHUB_RUN_ID/$NAME
        mkdir -p "$target"
        if [ -d "$SOURCE" ]; then SOURCE=$SOURCE/.; fi
        cp -RL --no-preserve=mode "$SOURCE" "$target"
        find "$target" -type f -path "$target*/.*" -delete
