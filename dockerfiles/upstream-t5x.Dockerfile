ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
# T5X as its authors have it; the t5x flavor adds the patches.
ARG URLREF_T5X URLREF_AIRIO URLREF_CLU URLREF_OPTAX URLREF_SEQIO
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches/airio,target=/mnt/patches/airio \
    --mount=from=sources,source=patches/clu,target=/mnt/patches/clu \
    --mount=from=sources,source=patches/optax,target=/mnt/patches/optax \
    --mount=from=sources,source=patches/seqio,target=/mnt/patches/seqio \
    checkout t5x "${URLREF_T5X}" \
 && checkout airio "${URLREF_AIRIO}" \
 && checkout clu "${URLREF_CLU}" \
 && checkout optax "${URLREF_OPTAX}" \
 && checkout seqio "${URLREF_SEQIO}" \
 && apply-patches airio clu optax seqio

# The checkouts take the place of their URLs and bounds. tensorflow-text brings tensorflow, fasttext and pysimdjson are
# fixed at versions that do not build on this Python, and Grain at one with no arm64 wheel.
# Two pairs of packages share their files. SeqIO is not editable, so that it overwrites seqio-nightly, and
# tensorflow-datasets is the release of the tfds-nightly that SeqIO asks for.
RUN loosen /opt/t5x/setup.py airio clu flax optax seqio tensorflow-cpu=tensorflow fasttext pysimdjson \
 && loosen /opt/airio/setup.py clu seqio grain \
 && sed -i '/^optax[<=]/d' /opt/constraints.d/*.txt \
 && printf '%s\n' '-e /opt/t5x[gpu]' '-e /opt/airio' '-e /opt/clu' '-e /opt/optax' /opt/seqio \
      tensorflow-datasets==4.9.2 >/opt/requirements.d/t5x.in
COPY --from=sources pins.json /opt/pins.d/upstream-t5x.json
COPY smoke/seqio.py smoke/t5x.py /opt/smoke/

FROM mealkit AS final
RUN finalize
