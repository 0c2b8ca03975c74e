ARG BASE_IMAGE
ARG CPU_ONLY

FROM ${BASE_IMAGE} AS tools
# Triton's wheel brings older copies of these, which may not know this image's GPUs.
ENV TRITON_PTXAS_PATH=/usr/local/cuda/bin/ptxas \
    TRITON_CUOBJDUMP_PATH=/usr/local/cuda/bin/cuobjdump \
    TRITON_NVDISASM_PATH=/usr/local/cuda/bin/nvdisasm
RUN test -x "${TRITON_PTXAS_PATH}" && test -x "${TRITON_CUOBJDUMP_PATH}" && test -x "${TRITON_NVDISASM_PATH}"

# Without CUDA, the wheel's own copies can still compile kernels.
FROM ${BASE_IMAGE} AS tools-bundled

FROM tools${CPU_ONLY:+-bundled} AS mealkit
# jax-triton asks for a released Triton, so none is compiled here.
ARG URLREF_JAX_TRITON
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches,target=/mnt/patches \
    checkout jax-triton "${URLREF_JAX_TRITON}" \
 && apply-patches jax-triton \
 && echo '-e /opt/jax-triton' >/opt/requirements.d/triton.in
COPY --from=sources pins.json /opt/pins.d/triton.json
COPY smoke/triton.py /opt/smoke/

FROM mealkit AS final
RUN finalize
