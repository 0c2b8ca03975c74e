ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
ARG URLREF_EQUINOX
RUN --mount=from=sources,source=patches,target=/mnt/patches \
    checkout equinox "${URLREF_EQUINOX}" \
 && apply-patches equinox \
 && echo '-e /opt/equinox' >/opt/requirements.d/equinox.in
COPY --from=sources pins.json /opt/pins.d/equinox.json

FROM mealkit AS final
RUN finalize
