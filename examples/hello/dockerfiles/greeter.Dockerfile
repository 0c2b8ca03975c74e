ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
# The mealkit holds the ingredients and installs nothing. Children build on it and add their own.
COPY greeter/greet /opt/kits/greeter/bin/

# The final image is the mealkit, installed.
FROM mealkit AS final
RUN install-kits
CMD ["greet"]
