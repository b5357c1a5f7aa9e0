# docker build -t plyscope .                                 the service
# docker build -t plyscope-training --target training .      the pipeline and the MLflow UI
# For CUDA add: --build-arg TORCH_SOURCE=   (PyPI's torch includes the CUDA libraries)

# Any Debian image with python3 (3.14 or later) and its venv module.
ARG BASE=python:3.14-slim-trixie

FROM ${BASE} AS base
ENV PATH=/opt/plyscope/bin:$PATH
# Caches go to /tmp, so that any user id and a read-only root both work.
ENV HOME=/tmp USER=plyscope NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin plyscope

FROM base AS torch
ARG TORCH_SOURCE="--index-url https://download.pytorch.org/whl/cpu"
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY constraints.txt .
# Torch's dependencies are installed with plyscope's below, since torch's index lacks the pinned versions.
RUN python3 -m venv /opt/plyscope && pip install --no-deps -c constraints.txt ${TORCH_SOURCE} torch

FROM torch AS training-packages
COPY . .
RUN pip install -c constraints.txt ".[all]"

FROM torch AS serving-packages
COPY . .
RUN pip install -c constraints.txt ".[serve]"

FROM base AS training
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/* \
    && install -d -o plyscope /project
COPY --from=training-packages /opt/plyscope /opt/plyscope
USER 10001
WORKDIR /project
CMD ["dvc", "repro"]

FROM base AS serving
RUN install -d /srv/plyscope/models && install -d -o plyscope -m 700 /srv/plyscope/jobs
COPY --from=serving-packages /opt/plyscope /opt/plyscope
COPY serving/healthcheck.py /opt/healthcheck.py
USER 10001
WORKDIR /srv/plyscope
# A container must listen on its own network address, so the service needs PLYSCOPE_API_KEY to start.
ENV PLYSCOPE_HOST=0.0.0.0 PLYSCOPE_PORT=3000
EXPOSE 3000
VOLUME /srv/plyscope/jobs
HEALTHCHECK --interval=30s --timeout=10s --start-period=90s CMD ["python", "-I", "/opt/healthcheck.py"]
ENTRYPOINT ["plyscope"]
CMD ["serve"]
