# From the repository's root:
#   docker build --file deploy/Dockerfile --target TARGET --tag dyad-TARGET .
# The targets are `gateway`, `registry`, `cpu` and `cuda`. The last two run scoring and finetune.

FROM rust:1.100-bookworm AS source
WORKDIR /source
COPY . .

FROM source AS build-slim
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,id=dyad-slim \
    cargo xtask setup \
    && cargo build --release --locked --bin dyad-gateway --bin dyad-registry \
        --package dyad-gateway --package dyad-registry \
    && install --strip -D --target-directory=/out \
        target/release/dyad-gateway target/release/dyad-registry

FROM source AS build-cpu
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,id=dyad-cpu \
    cargo xtask dist --level 1 && cp --archive target/dist/dyad /out

# PyTorch's wheel brings libtorch and all of CUDA but the driver.
FROM python:3.12-slim-bookworm AS torch
RUN pip install --no-cache-dir --no-compile --target /opt/torch torch==2.13.0

FROM source AS build-cuda
COPY --from=torch /opt/torch /opt/torch
ENV LIBTORCH=/opt/torch/torch
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,id=dyad-cuda \
    cargo xtask setup \
    && cargo build --release --locked --package dyad \
    && install --strip -D --target-directory=/out target/release/dyad

FROM debian:bookworm-slim AS base
COPY --from=source /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --chmod=755 deploy/ready.sh /usr/local/bin/ready.sh
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-log-init --home-dir /var/lib/dyad dyad \
    && install --directory --owner=dyad --group=dyad \
        /var/lib/dyad /var/lib/dyad/blobs /var/lib/dyad/models
USER 10001:10001
WORKDIR /var/lib/dyad
ENV DYAD_LOG_JSON=true \
    DYAD_METRICS_LISTEN=0.0.0.0:9090 \
    HF_HOME=/var/lib/dyad/models
EXPOSE 9090
# The first start downloads the models.
HEALTHCHECK --interval=5s --start-period=30m CMD ["ready.sh"]

FROM base AS gateway
COPY --from=build-slim /out/dyad-gateway /usr/local/bin/
ENTRYPOINT ["dyad-gateway"]

FROM base AS registry
COPY --from=build-slim /out/dyad-registry /usr/local/bin/
ENTRYPOINT ["dyad-registry"]

# For a backbone that has no alignment yet.
FROM base AS with-models
COPY --chmod=755 deploy/align.sh /usr/local/bin/align.sh
COPY --chmod=755 alignment/tasks /usr/share/dyad/tasks

FROM with-models AS cuda
COPY --from=torch /opt/torch/nvidia /opt/torch/nvidia
COPY --from=torch /opt/torch/torch/lib /opt/torch/torch/lib
COPY --from=build-cuda /out/dyad /usr/local/bin/
# For NVRTC, which is loaded by name, and for the driver where a device plugin mounts it.
ENV LD_LIBRARY_PATH=/opt/torch/nvidia/cu13/lib:/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["dyad"]

FROM with-models AS cpu
COPY --from=build-cpu /out /opt/dyad
ENV PATH=/opt/dyad/bin:$PATH
ENTRYPOINT ["dyad"]
