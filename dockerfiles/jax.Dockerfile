ARG BASE_IMAGE
# imgbuild sets each to a version while that source is at its release and has no patches.
ARG RELEASE_JAX RELEASE_XLA RELEASE_TRANSFORMER_ENGINE
ARG JAXLIB=${RELEASE_JAX:+${RELEASE_XLA:+released}}
# Transformer Engine needs CUDA. At its release it is omitted, unless TRANSFORMER_ENGINE says "released" or "compiled".
ARG CPU_ONLY TRANSFORMER_ENGINE
ARG ENGINE_ON_CPU=${CPU_ONLY:+omitted}
ARG ENGINE_AT_RELEASE=${RELEASE_TRANSFORMER_ENGINE:+${TRANSFORMER_ENGINE:-omitted}}

FROM ${BASE_IMAGE} AS jaxlib-released
ARG RELEASE_JAX
RUN packages=jaxlib cuda=jax-cuda${CUDA_VERSION%%.*} \
 && if [ -z "${CPU_ONLY}" ]; then packages="${packages} ${cuda}-plugin ${cuda}-pjrt"; fi \
 && printf "%s==${RELEASE_JAX}\n" 'jax[k8s]' ${packages} >/opt/requirements.d/jaxlib.in

# Each step names only its own source and patches, so a new Flax or Transformer Engine leaves jaxlib in the cache.
FROM ${BASE_IMAGE} AS jaxlib-builder
ARG URLREF_XLA
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches/xla,target=/mnt/patches/xla \
    checkout xla "${URLREF_XLA}" && apply-patches xla
ARG URLREF_JAX
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches/jax,target=/mnt/patches/jax \
    checkout jax "${URLREF_JAX}" && apply-patches jax

ARG BAZEL_CACHE BAZEL_RELEASES CUDA_ARCHS
RUN install-bazel "$(cat /opt/jax/.bazelversion)"
COPY --chmod=755 bin/build-jaxlib /usr/local/bin/
RUN --mount=type=cache,target=/var/cache/bazel build-jaxlib

FROM ${BASE_IMAGE} AS jaxlib-compiled
COPY --from=jaxlib-builder /opt/xla /opt/xla
COPY --from=jaxlib-builder /opt/jax /opt/jax
COPY --from=jaxlib-builder /opt/wheels /opt/wheels
# With these, a container can compile other commits.
COPY --from=jaxlib-builder /usr/local/bin/bazel /usr/local/bin/build-jaxlib /usr/local/bin/
RUN printf '%s\n' /opt/wheels/*.whl '-e /opt/jax[k8s]' >/opt/requirements.d/jaxlib.in

FROM jaxlib-${JAXLIB:-compiled} AS jaxlib
ARG CONSTRAINTS=current
COPY constraints/${CONSTRAINTS}.txt /opt/constraints.d/
COPY --chmod=755 bin/build-transformer-engine /usr/local/bin/

# These follow jaxlib, whose headers they need, so the two compilations never compete for memory. Each leaves in /out
# what it adds to /opt.
FROM jaxlib AS transformer-engine-omitted
RUN mkdir /out

FROM jaxlib AS transformer-engine-released
ARG RELEASE_TRANSFORMER_ENGINE
RUN build-transformer-engine "${RELEASE_TRANSFORMER_ENGINE}" \
 && mkdir /out && cd /opt && cp --parents wheels/transformer_engine*.whl requirements.d/transformer-engine.in /out

FROM jaxlib AS transformer-engine-compiled
ARG CUDA_ARCHS URLREF_TRANSFORMER_ENGINE
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches/transformer-engine,target=/mnt/patches/transformer-engine \
    checkout transformer-engine "${URLREF_TRANSFORMER_ENGINE}" \
 && apply-patches transformer-engine \
 && build-transformer-engine \
 && mkdir /out && cd /opt && cp --parents wheels/transformer_engine*.whl requirements.d/transformer-engine.in /out \
 && mv transformer-engine /out

FROM transformer-engine-${ENGINE_ON_CPU:-${ENGINE_AT_RELEASE:-compiled}} AS transformer-engine

FROM jaxlib AS mealkit
ENV XLA_FLAGS=--xla_gpu_enable_latency_hiding_scheduler=true NVTE_FRAMEWORK=jax
COPY --from=transformer-engine /out /opt

ARG URLREF_FLAX
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches/flax,target=/mnt/patches/flax \
    checkout flax "${URLREF_FLAX}" \
 && apply-patches flax \
 && echo '-e /opt/flax' >/opt/requirements.d/jax.in
COPY --from=sources pins.json /opt/pins.d/jax.json
# Not in base, where a change to one of them would compile everything again.
COPY --chmod=755 bin/finalize bin/loosen bin/smoke-test /usr/local/bin/
COPY smoke/jax.py smoke/flax.py smoke/transformer-engine.py /opt/smoke/

FROM mealkit AS final
RUN finalize
