ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
COPY banner/banner /opt/kits/banner/bin/

FROM mealkit AS final
# One step installs greeter's ingredients together with this flavor's.
RUN install-kits
CMD ["banner"]
