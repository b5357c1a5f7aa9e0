name: Pipeline

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  smoke:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/python
      - name: Install from a wheel
        run: |
          uv build --wheel
          uv pip install --constraints constraints.txt "$(echo dist/*.whl)[pipeline,serve]"
      - name: Run a new project, outside the checkout
        run: .github/smoke-pipeline.sh "$RUNNER_TEMP/smoke"
