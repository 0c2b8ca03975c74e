ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
RUN --mount=from=sources,source=patches,target=/mnt/patches apply-patches paxml praxis
ENV ENABLE_TE=1 NVTE_FUSED_ATTN=1

FROM mealkit AS final
RUN finalize
