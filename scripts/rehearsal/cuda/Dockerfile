# Stands in for a plain image and for the CUDA image. The context is a copy of this folder, with the Debian systems
# that debian.sh makes and the folder releases/.
FROM scratch AS plain
ARG TARGETARCH
ADD ${TARGETARCH}.tar /
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
COPY --chmod=755 install-packages make-wheel /usr/local/bin/
RUN --mount=target=/mnt bash /mnt/furnish.sh

FROM plain AS cuda
ENV PATH=/usr/local/cuda/bin:${PATH} CUDA_VERSION=13.3.0 CUDA_ARCH_LIST="7.5 9.0 12.0"
RUN --mount=target=/mnt bash /mnt/furnish-cuda.sh
