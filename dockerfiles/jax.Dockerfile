ARG BASE_IMAGE

# One stage, so that the two compilations never compete for memory. Each step names only its own source and patches,
# so a new Flax or Transformer Engine leaves jaxlib in the builder's cache.
FROM ${BASE_IMAGE} AS builder
ARG URLREF_XLA
RUN --mount=from=sources,source=patches/xla,target=/mnt/patches/xla \
    checkout xla "${URLREF_XLA}" && apply-patches xla
ARG URLREF_JAX
RUN --mount=from=sources,source=patches/jax,target=/mnt/patches/jax \
    checkout jax "${URLREF_JAX}" && apply-patches jax

ARG BAZEL_CACHE BAZEL_RELEASES CUDA_ARCHS
RUN install-bazel "$(cat /opt/jax/.bazelversion)"
COPY --chmod=755 bin/build-jaxlib /usr/local/bin/
RUN --mount=type=cache,target=/var/cache/bazel build-jaxlib

ARG URLREF_TRANSFORMER_ENGINE
COPY --chmod=755 bin/build-transformer-engine /usr/local/bin/
RUN --mount=from=sources,source=patches/transformer-engine,target=/mnt/patches/transformer-engine \
    checkout transformer-engine "${URLREF_TRANSFORMER_ENGINE}" \
 && apply-patches transformer-engine \
 && build-transformer-engine

FROM ${BASE_IMAGE} AS mealkit
ENV XLA_FLAGS=--xla_gpu_enable_latency_hiding_scheduler=true NVTE_FRAMEWORK=jax
COPY --from=builder /opt/xla /opt/xla
COPY --from=builder /opt/jax /opt/jax
COPY --from=builder /opt/transformer-engine /opt/transformer-engine
COPY --from=builder /opt/wheels /opt/wheels
COPY --from=builder /opt/requirements.d /opt/requirements.d
# With these, a container can compile other commits of the three.
COPY --from=builder /usr/local/bin/bazel /usr/local/bin/build-jaxlib /usr/local/bin/build-transformer-engine \
     /usr/local/bin/

ARG URLREF_FLAX
RUN --mount=from=sources,source=patches/flax,target=/mnt/patches/flax \
    checkout flax "${URLREF_FLAX}" \
 && apply-patches flax \
 && printf '%s\n' /opt/wheels/*.whl '-e /opt/jax' 'jax[k8s]' '-e /opt/flax' >/opt/requirements.d/jax.in
COPY --from=sources pins.json /opt/pins.d/jax.json
# Not in base, where a change to one of them would compile everything again.
COPY --chmod=755 bin/finalize bin/loosen bin/smoke-test /usr/local/bin/

FROM mealkit AS final
RUN finalize
