# From the repository's root: docker build -f docker/Dockerfile [--build-arg DEVICE=cuda] .
FROM python:3.11-slim-bookworm AS build

# PyTorch's default build brings the CUDA libraries along, so the host needs only the driver.
ARG DEVICE=cpu
RUN apt-get update && apt-get install -y --no-install-recommends g++
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN pip install --no-cache-dir --constraint constraints.txt uv && python -m venv /opt/wikityper
ENV UV_BUILD_CONSTRAINT=/source/constraints.txt
RUN case "$DEVICE" in \
        cpu) backend=--torch-backend=cpu ;; \
        cuda) backend= ;; \
        *) echo "DEVICE is cpu or cuda" >&2; exit 1 ;; \
    esac \
    && uv pip install --python /opt/wikityper --no-cache --compile-bytecode $backend \
        --constraints constraints.txt --requirements pyproject.toml --extra wikipedia2vec
COPY . .
RUN uv pip install --python /opt/wikityper --no-cache --compile-bytecode --no-deps .

FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium curl fonts-noto-cjk fonts-noto-core \
    && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it covers.
RUN useradd --create-home --uid 1000 wikityper \
    && install -d -o wikityper -g wikityper /workspace /models
COPY --from=build /opt/wikityper /opt/wikityper
ENV PATH=/opt/wikityper/bin:$PATH \
    HF_HOME=/models \
    PYTHONUNBUFFERED=1 \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false
USER 1000:1000
WORKDIR /home/wikityper
CMD ["wikityper", "--help"]
