ARG BASE_IMAGE

# Lingvo has no wheel for this Python. The constraints give it the TensorFlow that the final image gets.
FROM ${BASE_IMAGE} AS lingvo
ARG URLREF_LINGVO
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches/lingvo,target=/mnt/patches/lingvo \
    checkout lingvo "${URLREF_LINGVO}" && apply-patches lingvo
ARG BAZEL_RELEASES
RUN --mount=source=bin/build-lingvo,target=/mnt/build-lingvo install-bazel 7.1.2 && bash /mnt/build-lingvo

# Pax as its authors have it; the pax flavor adds the patches.
FROM ${BASE_IMAGE} AS mealkit
# Lingvo asks for backports.lzma, which finalize compiles.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends liblzma-dev \
 && rm -rf /var/lib/apt/lists/*
COPY --from=lingvo /opt/lingvo /opt/lingvo
COPY --from=lingvo /opt/wheels/lingvo-*.whl /opt/wheels/

ARG URLREF_PAXML URLREF_PRAXIS URLREF_CLU URLREF_ORBAX_CHECKPOINT
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches/clu,target=/mnt/patches/clu \
    --mount=from=sources,source=patches/orbax-checkpoint,target=/mnt/patches/orbax-checkpoint \
    checkout paxml "${URLREF_PAXML}" \
 && checkout praxis "${URLREF_PRAXIS}" \
 && checkout clu "${URLREF_CLU}" \
 && checkout orbax-checkpoint "${URLREF_ORBAX_CHECKPOINT}" \
 && apply-patches clu orbax-checkpoint

# The checkouts and the parent's JAX and Flax take the place of their URLs and bounds. The rest are fixed at versions
# from before this Python. tensorflow-datasets shares its files with the tfds-nightly that SeqIO asks for, so it is that
# nightly's release.
RUN both='clu flax jax tensorflow tensorflow-text tensorflow-datasets tensorflow-metadata tfds-nightly' \
 && loosen /opt/paxml/requirements.in ${both} orbax-checkpoint protobuf \
 && loosen /opt/paxml/setup.py pysimdjson zstandard \
 && loosen /opt/praxis/requirements.in ${both} sentencepiece \
 && sed -i '/^orbax-checkpoint[<=]/d' /opt/constraints.d/*.txt \
 && printf '%s\n' /opt/wheels/lingvo-*.whl '-e /opt/paxml[gpu]' '-e /opt/praxis' '-e /opt/clu' \
      '-e /opt/orbax-checkpoint/checkpoint' tensorflow-datasets==4.9.2 >/opt/requirements.d/pax.in
COPY --from=sources pins.json /opt/pins.d/upstream-pax.json
COPY smoke/lingvo.py smoke/paxml.py smoke/praxis.py /opt/smoke/

FROM mealkit AS final
RUN finalize
