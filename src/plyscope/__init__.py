"""Quality control of composite prepreg, from X-ray CT scans and tape roughness profiles."""

import os

__version__ = "0.2.0.dev0"

# Scans are confidential. Each library reads its switch on import, and child processes inherit it.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    BENTOML_DO_NOT_TRACK="true",
    GX_ANALYTICS_ENABLED="false",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",  # under `uv run`, Ray would upload the working directory
    DVC_NO_ANALYTICS="1",
)
