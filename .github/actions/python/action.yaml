name: Python with CPU torch
description: Install the project into .venv with the CPU build of torch, which omits the CUDA libraries, and add it to PATH.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        UV_TORCH_BACKEND: cpu
      run: |
        make install
        echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
