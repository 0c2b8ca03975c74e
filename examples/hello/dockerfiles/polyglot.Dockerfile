ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
COPY polyglot/polyglot /opt/kits/polyglot/bin/
COPY polyglot/greetings /opt/kits/polyglot/greetings

FROM mealkit AS final
# Set by `args` in flavors/polyglot.yaml.
ARG LANGUAGES
RUN install-kits && cd /opt/kits/polyglot/greetings && cat ${LANGUAGES:?} >/etc/greetings
CMD ["polyglot"]
