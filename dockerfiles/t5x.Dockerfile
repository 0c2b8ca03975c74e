ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
RUN --mount=from=sources,source=patches,target=/mnt/patches \
    --mount=source=bin/require-transformer-engine,target=/mnt/require-transformer-engine \
    apply-patches t5x \
 && python /mnt/require-transformer-engine /opt/t5x/t5x/te_helper.py
# 1 on CUDA. A CPU image has no Transformer Engine.
ENV ENABLE_TE=${CPU_ONLY:+0}
ENV ENABLE_TE=${ENABLE_TE:-1}
COPY smoke/enable-te.py /opt/smoke/

FROM mealkit AS final
RUN finalize
