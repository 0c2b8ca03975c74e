ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
ARG URLREF_MAXTEXT
RUN --mount=type=secret,id=GIT_AUTH_CONFIG \
    --mount=from=sources,source=patches,target=/mnt/patches \
    checkout maxtext "${URLREF_MAXTEXT}" && apply-patches maxtext

# MaxText declares no dependencies, and its extras fix a released JAX, so its plain list is used. The diagnostics
# package would hold TensorBoard back. Inference needs JetStream, which only the longer list has.
RUN cd /opt/maxtext/src/dependencies/requirements \
 && { echo '-e /opt/maxtext' \
   && grep -v '^cloud-accelerator-diagnostics' base_requirements/requirements.txt \
   && grep '^google-jetstream' requirements.txt; } >/opt/requirements.d/maxtext.in
COPY --from=sources pins.json /opt/pins.d/maxtext.json
COPY smoke/maxtext.py /opt/smoke/

FROM mealkit AS final
RUN finalize
WORKDIR /opt/maxtext
