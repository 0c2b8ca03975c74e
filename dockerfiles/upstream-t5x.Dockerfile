ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
# T5X as its authors have it; the t5x flavor adds the patches.
# Flax is the checkout below, tensorflow-cpu has no arm64 wheel, and the other two are fixed at versions that do not
# build on this Python. Without its bound, pip tries every nightly SeqIO.
ARG URLREF_T5X
RUN checkout t5x "${URLREF_T5X}" \
 && loosen /opt/t5x/setup.py flax tensorflow-cpu=tensorflow fasttext pysimdjson \
 && printf '%s\n' '-e /opt/t5x[gpu]' 'seqio-nightly>=0.0.18.dev20240714' >/opt/requirements.d/t5x.in
COPY --from=sources pins.json /opt/pins.d/upstream-t5x.json

FROM mealkit AS final
RUN finalize
