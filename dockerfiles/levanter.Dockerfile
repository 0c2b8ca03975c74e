ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
# Levanter's gpu extra is left out: it would bring a second CUDA, and the plugin for it.
ARG URLREF_LEVANTER URLREF_HALIAX
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches,target=/mnt/patches \
    checkout levanter "${URLREF_LEVANTER}" \
 && checkout haliax "${URLREF_HALIAX}" \
 && apply-patches levanter haliax \
 && printf '%s\n' '-e /opt/levanter' '-e /opt/haliax' >/opt/requirements.d/levanter.in
COPY --from=sources pins.json /opt/pins.d/levanter.json
COPY smoke/haliax.py smoke/levanter.py /opt/smoke/

FROM mealkit AS final
RUN finalize
