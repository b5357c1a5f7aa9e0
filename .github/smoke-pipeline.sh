#!/usr/bin/env bash
# With plyscope installed: create a project in the directory $1, run a reduced pipeline, restore a clone
# from a local DVC remote, and query a service that serves the champions.
set -euo pipefail
smoke_script=$(cd "$(dirname "$0")/../serving" && pwd)/smoke.py
mkdir -p "$1"
cd "$1"

plyscope init project
cd project
python - <<'PYTHON'
from dvc.utils.serialize import modify_yaml

with modify_yaml("params.yaml") as params:
    params["ct"]["train"]["steps"] = 100
    params["ct"]["study"] = {"arch": ["unet-compact"], "compact_steps": 20}
    params["tape"]["steps"] = 20
PYTHON
dvc repro

dvc remote add --default storage ../remote
dvc push
git add .
git -c user.name=plyscope -c user.email=plyscope@localhost commit --quiet -m "Run the pipeline"
git clone --quiet . ../clone
(cd ../clone && dvc remote modify --local storage url ../remote && dvc pull --quiet)
diff -r data ../clone/data
diff -r results/ct/model ../clone/results/ct/model
diff -r results/tape/model ../clone/results/tape/model

plyscope serve &
trap 'kill $!' EXIT
python "$smoke_script" "http://127.0.0.1:${PLYSCOPE_PORT:-3000}" data/ct/scans/coupon-fail.tif data/tape/tape-01/specimen-1.csv
