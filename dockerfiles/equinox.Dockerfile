ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
ARG URLREF_EQUINOX
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches,target=/mnt/patches \
    checkout equinox "${URLREF_EQUINOX}" \
 && apply-patches equinox \
 && printf '%s\n' '-e /opt/equinox' optax >/opt/requirements.d/equinox.in
COPY --from=sources pins.json /opt/pins.d/equinox.json
COPY smoke/equinox.py /opt/smoke/
COPY --chmod=755 suites/train-equinox.py /usr/local/bin/train-equinox

FROM mealkit AS final
RUN finalize
