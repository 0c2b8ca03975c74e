name: imgbuild publish
description: Combine images into one multi-platform index and tag it, never leaving a broken tag.

inputs:
  SOURCE_IMAGE:
    description: The images or indexes to combine, with spaces or newlines between them.
    required: true
  TARGET_IMAGE:
    description: The repository to publish to, and any mirrors.
    required: true
  TARGET_TAGS:
    description: Tag rules in the syntax of docker/metadata-action, one a line.
    required: true

outputs:
  digest:
    description: The digest that was published.
    value: ${{ steps.publish.outputs.digest }}
  tags:
    description: The full references that hold it, one a line.
    value: ${{ steps.publish.outputs.tags }}

runs:
  using: composite
  steps:
    - name: Build imgbuild
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        npm ci --include=dev --ignore-scripts --no-audit --no-fund
        node scripts/build.js --quick
    - name: Publish
      id: publish
      shell: bash
      env:
        SOURCE_IMAGE: ${{ inputs.SOURCE_IMAGE }}
        TARGET_IMAGE: ${{ inputs.TARGET_IMAGE }}
        TARGET_TAGS: ${{ inputs.TARGET_TAGS }}
      run: node "$GITHUB_ACTION_PATH/dist/cli.cjs" publish "--source=$SOURCE_IMAGE" "--target=$TARGET_IMAGE" "--tags=$TARGET_TAGS"
