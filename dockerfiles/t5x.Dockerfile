ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
RUN --mount=from=sources,source=patches,target=/mnt/patches apply-patches t5x
ENV ENABLE_TE=1

FROM mealkit AS final
RUN finalize
