ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY --chmod=755 tools/frame /usr/local/bin/
