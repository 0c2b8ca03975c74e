ARG BASE_IMAGE
# Lingvo's operators load only in the TensorFlow that they were compiled for. This is the last one whose protobuf
# matches the protoc that Lingvo fetches.
ARG TENSORFLOW=tensorflow==2.19.1

# Lingvo has no wheel for this Python.
FROM ${BASE_IMAGE} AS lingvo
ARG URLREF_LINGVO
RUN --mount=from=sources,source=patches/lingvo,target=/mnt/patches/lingvo \
    checkout lingvo "${URLREF_LINGVO}" && apply-patches lingvo
ARG BAZEL_RELEASES TENSORFLOW
RUN --mount=source=bin/build-lingvo,target=/mnt/build-lingvo \
    install-bazel 7.1.2 && pip install --no-cache-dir "${TENSORFLOW}" && bash /mnt/build-lingvo

# Pax as its authors have it; the pax flavor adds the patches.
FROM ${BASE_IMAGE} AS mealkit
COPY --from=lingvo /opt/lingvo /opt/lingvo
COPY --from=lingvo /opt/wheels/lingvo-*.whl /opt/wheels/

# JAX and Flax are the checkouts below. The rest are fixed at versions from before this Python and this JAX.
ARG URLREF_PAXML URLREF_PRAXIS TENSORFLOW
RUN checkout paxml "${URLREF_PAXML}" \
 && checkout praxis "${URLREF_PRAXIS}" \
 && both='jax flax tensorflow tensorflow-text tensorflow-datasets tensorflow-metadata tfds-nightly=tensorflow-datasets' \
 && loosen /opt/paxml/requirements.in ${both} protobuf \
 && loosen /opt/paxml/setup.py pysimdjson zstandard \
 && loosen /opt/praxis/requirements.in ${both} numpy sentencepiece \
 && printf '%s\n' /opt/wheels/lingvo-*.whl "${TENSORFLOW}" '-e /opt/paxml[gpu]' '-e /opt/praxis' \
      'seqio-nightly>=0.0.18.dev20240714' >/opt/requirements.d/pax.in
COPY --from=sources pins.json /opt/pins.d/upstream-pax.json

FROM mealkit AS final
RUN finalize
