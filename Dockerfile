# Targets: cpu (the default), gpu, and the Orthanc that docker-compose.yml runs beside them.
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE} AS base
RUN useradd --uid 10001 --user-group --create-home brainslice \
    && install -d -o brainslice -g brainslice /data


FROM base AS orthanc
# Debian keeps only its latest security update of a package, so a pinned version would vanish.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends iproute2 orthanc \
    && rm -rf /var/lib/apt/lists/* /etc/orthanc/*
COPY deploy/orthanc/ /etc/orthanc/
USER 10001:10001
WORKDIR /data
EXPOSE 4242 8042
CMD ["sh", "/etc/orthanc/start.sh"]


FROM base AS build-cpu
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE NOTICE ./
COPY app/ app/
COPY training/ training/
COPY models/ models/
RUN python -m venv /opt/brainslice \
    && /opt/brainslice/bin/pip install --no-cache-dir --constraint constraints.txt .


FROM build-cpu AS build-gpu
# The two ONNX Runtime packages overwrite each other. The extras bring CUDA's libraries.
RUN /opt/brainslice/bin/pip uninstall --yes onnxruntime \
    && /opt/brainslice/bin/pip install --no-cache-dir --constraint constraints.txt \
        "onnxruntime-gpu[cuda,cudnn]"


FROM base AS runtime
ENV PATH=/opt/brainslice/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    XDG_DATA_HOME=/data
USER 10001:10001
WORKDIR /data
EXPOSE 8000
COPY deploy/scripts/ /opt/deploy/
HEALTHCHECK --interval=15s --start-period=60s CMD ["python", "/opt/deploy/healthcheck.py"]
CMD ["brainslice", "serve", "--host", "0.0.0.0"]


FROM runtime AS gpu
COPY --from=build-gpu /opt/brainslice /opt/brainslice
ENV BRAINSLICE_DEVICE=cuda \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility


FROM runtime AS cpu
COPY --from=build-cpu /opt/brainslice /opt/brainslice
