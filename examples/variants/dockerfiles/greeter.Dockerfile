ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY --chmod=755 greeter/greet /usr/local/bin/
# Set by `args` in flavors/greeter.yaml.
ARG GREETING
ENV GREETING=${GREETING}
CMD ["greet"]
