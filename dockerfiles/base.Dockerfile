ARG BASE_IMAGE
FROM ${BASE_IMAGE}

# Bazel brings its own compiler for JAX, which needs file, libxml2, xxd and zip from the system.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      build-essential ca-certificates curl file git libxml2 python3-dev python3-venv rsync unzip xxd zip \
 && rm -rf /var/lib/apt/lists/*

# In an environment of its own, pip never has to replace a package that apt installed.
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:${PATH} PIP_DISABLE_PIP_VERSION_CHECK=1
ARG PIP_INDEX PIP_LINKS
RUN python3 -m venv /opt/venv \
 && if [ -n "${PIP_INDEX}" ]; then pip config --site set global.index-url "${PIP_INDEX}"; fi \
 && if [ -n "${PIP_LINKS}" ]; then pip config --site set global.find-links "${PIP_LINKS}"; fi \
 && pip install --no-cache-dir --upgrade pip setuptools wheel \
 && mkdir /opt/constraints.d /opt/requirements.d /opt/pins.d /opt/wheels

# For a line of flavors that stays in the past. Only PyPI is sure to tell pip when a package was uploaded.
ARG NEWEST_PYTHON PIP_DATE
RUN python=$(python -c 'import sys; print(*sys.version_info[:2], sep=".")') \
 && if [ -n "${NEWEST_PYTHON}" ] && dpkg --compare-versions "${python}" gt "${NEWEST_PYTHON}"; then \
      echo "This image has Python ${python}, but these flavors need ${NEWEST_PYTHON} or older. Use Ubuntu 24.04." >&2; \
      exit 1; \
    fi \
 && if [ -n "${PIP_DATE}" ] && [ -z "${PIP_INDEX}${PIP_LINKS}" ]; then \
      pip config --site set global.uploaded-prior-to "${PIP_DATE}"; \
    fi

# Every recipe above this one reads CPU_ONLY, and otherwise takes CUDA_VERSION from the CUDA image.
ARG CPU_ONLY
ENV CPU_ONLY=${CPU_ONLY}
RUN --mount=source=bin/link-cuda-libraries,target=/mnt/link-cuda-libraries \
    [ -n "${CPU_ONLY}" ] || bash /mnt/link-cuda-libraries

COPY --chmod=755 bin/apply-patches bin/checkout bin/install-bazel /usr/local/bin/
COPY smoke/base.py /opt/smoke/
