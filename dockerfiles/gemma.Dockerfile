ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
ARG URLREF_GEMMA URLREF_BIG_VISION URLREF_COMMON_LOOP_UTILS URLREF_FLAXFORMER URLREF_PANOPTICAPI
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches,target=/mnt/patches \
    checkout gemma "${URLREF_GEMMA}" \
 && checkout big-vision "${URLREF_BIG_VISION}" \
 && checkout common-loop-utils "${URLREF_COMMON_LOOP_UTILS}" \
 && checkout flaxformer "${URLREF_FLAXFORMER}" \
 && checkout panopticapi "${URLREF_PANOPTICAPI}" \
 && apply-patches gemma big-vision common-loop-utils flaxformer panopticapi

# big_vision, which has PaliGemma, is not a package. The git URLs in its list are the three checkouts.
# tensorflow-text brings tensorflow, which has the same files as tensorflow-cpu, and a release outlasts a nightly.
ENV PYTHONPATH=/opt/big-vision
RUN loosen /opt/big-vision/big_vision/requirements.txt tensorflow-cpu=tensorflow tfds-nightly=tensorflow-datasets \
 && { printf -- '-e /opt/%s\n' gemma common-loop-utils flaxformer panopticapi \
   && printf '%s\n' jupyterlab kagglehub \
   && grep -v '^git+' /opt/big-vision/big_vision/requirements.txt; } >/opt/requirements.d/gemma.in
COPY --from=sources pins.json /opt/pins.d/gemma.json
COPY smoke/big-vision.py smoke/gemma.py /opt/smoke/

FROM mealkit AS final
RUN finalize
