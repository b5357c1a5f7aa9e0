name: Image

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
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build both targets
        run: |
          docker build --target serving -t plyscope .
          docker build --target training -t plyscope-training .
      - name: Train small models in the training image
        run: |
          mkdir "$RUNNER_TEMP/project"
          docker run --rm --user "$(id -u):$(id -g)" -v "$RUNNER_TEMP/project:/project" plyscope-training sh -ec '
            plyscope init .
            plyscope ct train data/ct -o models/ct --steps 100
            plyscope tape train data/tape -o models/tape --steps 20'
      - name: Query the serving image
        run: |
          PLYSCOPE_API_KEY=$(openssl rand -hex 24)
          export PLYSCOPE_API_KEY
          docker run -d --name service --network host --read-only --tmpfs /tmp --cap-drop ALL \
            -e PLYSCOPE_API_KEY -e PLYSCOPE_HOST=127.0.0.1 \
            -v "$RUNNER_TEMP/project/models:/srv/plyscope/models:ro" plyscope
          docker run --rm --network host -e PLYSCOPE_API_KEY --entrypoint python \
            -v "$PWD/serving:/serving:ro" -v "$RUNNER_TEMP/project/data:/data:ro" plyscope \
            /serving/smoke.py http://127.0.0.1:3000 /data/ct/scans/coupon-fail.tif /data/tape/tape-01/specimen-1.csv
          docker exec service python -I /opt/healthcheck.py
          docker exec service sh -c '! pip list 2>/dev/null | grep -Ei "^(mlflow|dvc|ray)"'
          docker stop service
          test "$(docker wait service)" = 0
      - if: failure()
        run: docker logs service
