# The base images of `make jax`. prepare.sh makes the context: a Debian system, and the files that system.py adds.
FROM scratch AS debian
ADD amd64.tar /
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
COPY root /

FROM debian AS cpu
RUN ldconfig

FROM debian AS cuda
ARG CUDA_VERSION
ENV PATH=/usr/local/cuda/bin:${PATH} CUDA_VERSION=${CUDA_VERSION} CUDA_ARCH_LIST="8.0 9.0 10.0 12.0"
RUN ldconfig && cat /var/lib/dpkg/status.nvidia >>/var/lib/dpkg/status && rm /var/lib/dpkg/status.nvidia
