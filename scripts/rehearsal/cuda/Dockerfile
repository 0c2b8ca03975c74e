# Stands in for the CUDA image. The context is a copy of this folder, with the Debian systems that debian.sh makes.
FROM scratch
ARG TARGETARCH
ADD ${TARGETARCH}.tar /
ENV PATH=/usr/local/cuda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    CUDA_VERSION=13.3.0 CUDA_ARCH_LIST="7.5 9.0 12.0"
COPY --chmod=755 make-wheel /usr/local/bin/
RUN --mount=source=furnish.sh,target=/mnt/furnish.sh bash /mnt/furnish.sh
