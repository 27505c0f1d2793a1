# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu -t watershed .
#   docker build -f deploy/Dockerfile --target cuda -t watershed:cuda .   (run with --gpus all)

FROM python:3.12-slim AS base
COPY pyproject.toml constraints.txt README.md /src/
COPY models /src/models
COPY storage /src/storage
COPY streams /src/streams
COPY jobs /src/jobs
COPY deploy/kafka /src/deploy/kafka
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && useradd --system --create-home --uid 10001 watershed \
    && install -d -o watershed -m 700 /data
# Inside a container, loopback would hide /metrics from Prometheus. Publish the port with care.
ENV WATERSHED_DATA=/data WATERSHED_WEB_HOST=0.0.0.0 WATERSHED_WEB_PORT=6066
WORKDIR /home/watershed
VOLUME /data
HEALTHCHECK --start-period=120s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:6066/healthz')"]
CMD ["faust", "-A", "streams", "worker"]

# Torch's wheel brings the CUDA libraries, and the container runtime brings the driver.
FROM base AS cuda
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[torch]"
ENV WATERSHED_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER watershed

FROM base AS cpu
USER watershed
