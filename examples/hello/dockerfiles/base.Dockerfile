ARG BASE_IMAGE
FROM ${BASE_IMAGE}

# With no stage named `mealkit`, a flavor has only a final image, and its children build on that.
# Paths are relative to dockerfiles/, the default build context.
COPY --chmod=755 base/install-kits /usr/local/bin/
CMD ["uname", "-m"]
