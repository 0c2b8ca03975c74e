ARG BASE_IMAGE
FROM ${BASE_IMAGE}
# `tools` is a key of `contexts` in flavors/banner.yaml.
COPY --from=tools /usr/local/bin/frame /usr/local/bin/
CMD ["sh", "-c", "greet | frame"]
