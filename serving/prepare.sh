#!/bin/sh
# Copy plyscope's wheel and the exported champions to this directory, for `bentoml build`.
set -eu
cd "$(dirname "$0")"
rm -rf wheels models
uv build --quiet --wheel --no-create-gitignore --out-dir wheels ..
cp -R ../models models
